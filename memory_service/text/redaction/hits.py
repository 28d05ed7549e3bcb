"""What a finder reports, and the placeholder that takes its place."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

PLACEHOLDER = re.compile(r"\[REDACTED:[a-z_]{1,20}\]")

# Tool results are often JSON, where a line starts after the two characters `\n`.
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"


class Hit(NamedTuple):
    start: int
    end: int
    kind: str


# A finder takes time linear in the text: every repeat in its pattern is either bounded, or
# possessive and reached once for each run of the characters that it consumes.
Finder = Callable[[str], Iterable[Hit]]


def placeholder(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def replace(text: str, hits: Iterable[Hit]) -> tuple[str, int]:
    """Overlapping hits become one placeholder, typed by the first of them."""
    pieces: list[str] = []
    done = 0
    for hit in sorted(hits, key=lambda hit: hit.start):
        if hit.start >= done:
            pieces += text[done : hit.start], placeholder(hit.kind)
        done = max(done, hit.end)
    return "".join(pieces) + text[done:], len(pieces) // 2


def before(text: str, position: int) -> str:
    """The few words that could label what starts at `position`."""
    return text[max(0, position - 40) : position]
