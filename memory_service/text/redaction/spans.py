"""What a finder reports, and the placeholder that takes its place."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

PLACEHOLDER = re.compile(r"\[REDACTED:[a-z_]{1,20}\]")

# Tool results are often JSON, where a line starts after the two characters `\n`.
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"


class SensitiveSpan(NamedTuple):
    """The characters `start` up to `end` of a text, which are to be redacted as a `kind`."""

    start: int
    end: int
    kind: str


# A finder takes time linear in the text: every repeat in its pattern is either bounded, or
# possessive and reached once for each run of the characters that it consumes.
Finder = Callable[[str], Iterable[SensitiveSpan]]


def placeholder(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def replace(text: str, spans: Iterable[SensitiveSpan]) -> tuple[str, int]:
    """Put a placeholder in the place of each span, and count them.

    Spans that overlap become one placeholder, typed by the first of them.
    """
    pieces: list[str] = []
    done = 0
    for span in sorted(spans, key=lambda span: span.start):
        if span.start >= done:
            pieces += text[done : span.start], placeholder(span.kind)
        done = max(done, span.end)
    return "".join(pieces) + text[done:], len(pieces) // 2


def outside_placeholders(text: str, spans: Iterable[SensitiveSpan]) -> list[SensitiveSpan]:
    """Drop the spans that start or end in a placeholder, so that none is redacted again."""
    taken = [match.span() for match in PLACEHOLDER.finditer(text)]

    def is_taken(position: int) -> bool:
        after = bisect_right(taken, position, key=lambda place: place[0])
        return after > 0 and position < taken[after - 1][1]

    return [span for span in spans if not (is_taken(span.start) or is_taken(span.end - 1))]


def folded(text: str) -> str:
    """Put a text in lower case, with every character in its place."""
    return text.replace("İ", "i").lower()  # the one letter whose lower case is longer


def words_before(text: str, position: int, characters: int = 40) -> str:
    """Return the few words that could label what starts at `position`."""
    return text[max(0, position - characters) : position]
