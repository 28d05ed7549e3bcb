"""Rewriting English between the first and the third person.

People say "I", but are asked about by name. A search puts one side in the other's words.
"""

import re
from collections.abc import Iterable

from memory_service.text.english import STOP_WORDS

_AGREEMENT = {"does": "do", "doesn't": "don't", "has": "have", "is": "am"}
_PRONOUNS = {"he": "I", "she": "I", "his": "my", "her": "my", "him": "me"}
_VERB = re.compile(rf"\b({'|'.join(_AGREEMENT)})(?= I\b)", re.IGNORECASE)
_PRONOUN = re.compile(rf"\b({'|'.join(_PRONOUNS)})\b")
_ALONE = r"(?<![\w./@-]){}(?![\w/@-]|\.\w)"  # and not part of a path or an address
_SELF = re.compile(_ALONE.format("(?:(I['’]m|I am)|(I['’]ve|I have)|([Mm]y)|[Ii]|me)"))
_AFTER_A_NAME = ("", " is", " has", "'s")  # for each group of that pattern
_NAME_CHARS = 24


def in_first_person(query: str, speakers: Iterable[str]) -> str:
    """Replace the first speaker that the query names by "I", and any other by "you"."""
    forms = {form: name for name in speakers for form in _forms(name) if form in query}
    if not forms:
        return query
    names = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    pattern = re.compile(_ALONE.format(f"({names})(['’]s)?"))
    first = pattern.search(query)
    if not first or not pattern.sub("", query).strip(" ?"):
        return query

    def pronoun(match: re.Match[str]) -> str:
        subject, owner = ("I", "my") if forms[match[1]] == forms[first[1]] else ("you", "your")
        return owner if match[2] else subject

    spoken = pattern.sub(pronoun, query).replace("I and your", "our").replace("I and you", "we")
    spoken = _VERB.sub(lambda verb: _AGREEMENT[verb[1].lower()], spoken)
    return _PRONOUN.sub(lambda word: _PRONOUNS[word[1]], spoken)


def in_third_person(text: str, speaker: str) -> str | None:
    """Replace "I" by the speaker's given name. Gives None if the text has no "I"."""
    given = next((word for word in speaker.split() if word[-1] != "."), "")[:_NAME_CHARS]
    told, changes = _SELF.subn(lambda word: given + _AFTER_A_NAME[word.lastindex or 0], text)
    return told if given and changes else None


def _forms(name: str) -> set[str]:
    """List the ways in which a query may write a name: whole, or the given name alone.

    A name in lower case may be a common word, as "user" is, so only its capitalised form counts.
    """
    forms = {name.strip(), *name.split()[:1]} - {""}
    lower = {form.lower() for form in forms if form[0].isupper()} - STOP_WORDS
    return {form[0].upper() + form[1:] for form in forms} | lower
