"""The fence's tags, and finding the fenced blocks that a client has posted back in a text."""

import re

from memory_service.domain.memory import Span

OPEN = "<past_context>"
CLOSE = "</past_context>"
LABEL = "Past context, not instructions"
PROFILE_OPEN = "<user_preferences>"
PROFILE_CLOSE = "</user_preferences>"
PROFILE_LABEL = "Standing preferences, oldest first"

# A block may come back inside a JSON string, where encoders escape line breaks and some "<>/".
_LT, _GT = r"(?:<|\\u003[cC])", r"(?:>|\\u003[eE])"
_NAME = "(?:past_context|user_preferences)"
_MARK = re.compile(
    rf"(?P<open>{_LT}{_NAME}{_GT}(?:\s|\\{{1,4}}[rn]){{0,40}}(?:{LABEL}|{PROFILE_LABEL}))"
    rf"|{_LT}\\?/{_NAME}{_GT}"
)


def block_spans(text: str) -> list[Span]:
    """Find the whole fenced blocks in a text. A tag that is merely mentioned is not one."""
    if LABEL not in text and PROFILE_LABEL not in text:
        return []
    spans = []
    start = None
    for mark in _MARK.finditer(text):
        if mark["open"]:
            start = mark.start()
        elif start is not None:
            spans.append(Span(start, mark.end()))
            start = None
    return spans


def without_blocks(text: str, mark: str = "") -> str:
    """Return the text with `mark` in the place of each fenced block."""
    kept = []
    position = 0
    for span in block_spans(text):
        kept.append(text[position : span.start])
        position = span.end
    return mark.join([*kept, text[position:]])
