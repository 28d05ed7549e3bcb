"""What kind of utterance a text is, in a few bits that the ranker reads in place of the text."""

import re
from enum import IntFlag

_OPENING_CHARS = 2000
_SIZE_SHIFT = 16


class Trait(IntFlag):
    FIRST_PERSON = 1
    ASKS = 2
    TELLS_TIME = 4


_PATTERNS = {
    Trait.FIRST_PERSON: re.compile(r"\b(?:i|my|we|our)\b"),
    Trait.ASKS: re.compile(r"[?？؟]"),
    Trait.TELLS_TIME: re.compile(r"\b(?:yesterday|today|tomorrow|ago|last|next|recently)\b"),
}


def traits(text: str) -> int:
    opening = text[:_OPENING_CHARS].lower()
    flags = sum(trait for trait, pattern in _PATTERNS.items() if pattern.search(opening))
    return flags | (len(text) ** 2).bit_length() << _SIZE_SHIFT
