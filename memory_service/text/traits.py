"""What kind of utterance a text is, in a few bits that the ranker reads in place of the text.

Most are read from English words. Where no text has a trait, it changes no order.
"""

import re
from enum import IntFlag, auto

_OPENING_CHARS = 2000


class Trait(IntFlag):
    ASKS = auto()
    ONLY_ASKS = auto()
    ABOUT_LISTENER = auto()
    TASTE = auto()
    EVENT = auto()
    TELLS_TIME = auto()
    CHANGE = auto()
    LAST_DAYS = auto()
    LAST_MONTH = auto()
    LAST_YEAR = auto()
    AHEAD = auto()


_WEEKDAY = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_SEASON = r"spring|summer|autumn|fall|winter"
_WORDS = {
    Trait.TASTE: (
        r"favou?rites?|i(?:'m|'ve| am)? (?:\w+ )?(?:love|like|enjoy|prefer|hate|into|fan)"
    ),
    Trait.EVENT: (
        r"(?:i|we)(?:'ve| have| had)? (?:\w+ly |just |also |even )?(?:\w+ed|went|got|had|took|made"
        r"|bought|saw|met|did|was|were|been|found|began|won|ran|read|wrote|came|gave|lost|sold)"
    ),
    Trait.TELLS_TIME: (
        rf"yesterday|today|tonight|tomorrow|ago|recently|since|the other day|{_WEEKDAY}"
        rf"|(?:last|next|this|past) (?:night|morning|week|weekend|month|year|{_SEASON})"
        r"|(?:19|20)\d\d"
    ),
    Trait.CHANGE: r"now|no longer|any ?more|instead|switched|moved|changed|sold|cancell?ed|quit",
    Trait.LAST_DAYS: (
        rf"yesterday|the other day|(?:days?|weeks?) ago|(?:last|past) (?:night|week|weekend)"
        rf"|(?:last|on) {_WEEKDAY}"
    ),
    Trait.LAST_MONTH: r"(?:last|past) month|(?:weeks|months?) (?:ago|back)",
    Trait.LAST_YEAR: rf"last (?:year|{_SEASON})|years? (?:ago|back)",
    Trait.AHEAD: rf"tomorrow|next (?:week|weekend|month|{_WEEKDAY})|this weekend",
}
_PATTERNS = {trait: re.compile(rf"\b(?:{words})\b") for trait, words in _WORDS.items()}
_SPEAKER = re.compile(r"\b(?:i|me|my|we|our)\b")
_LISTENER = re.compile(r"\b(?:you|your)\b")
_SENTENCE = re.compile(r"([^.!?。！？؟\n]+)([.!?。！？؟\n]*)")
_QUESTION_MARK = re.compile("[?？؟]")
_SHORTEST_STATEMENT = 15  # in bytes, which count a script's denser characters for more


def traits(text: str) -> int:
    opening = text[:_OPENING_CHARS].lower().replace("’", "'")
    flags = sum(trait.value for trait, pattern in _PATTERNS.items() if pattern.search(opening))
    if len(_LISTENER.findall(opening)) > len(_SPEAKER.findall(opening)):
        flags |= Trait.ABOUT_LISTENER.value
    if not _QUESTION_MARK.search(opening):
        return flags
    states = any(
        len(words.encode(errors="replace")) >= _SHORTEST_STATEMENT
        and not _QUESTION_MARK.search(marks)
        for words, marks in _SENTENCE.findall(opening)
    )
    return flags | Trait.ASKS.value | (0 if states else Trait.ONLY_ASKS.value)
