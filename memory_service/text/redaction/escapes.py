"""Lets finders read through JSON's escapes, in which tools' results often arrive."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from memory_service.text.redaction.spans import Finder, SensitiveSpan

# JSON inside JSON has more backslashes, and means the same.
_ESCAPE = re.compile(r'(?<!\\)\\++(?:([nrt"])|u([0-9a-fA-F]{4}))')
_MEANING = {"n": "\n", "r": "\r", "t": "\t", '"': '"'}


def through_escapes(*finders: Finder) -> Finder:
    """Make one finder that runs these on the unescaped text, and reports places in the original."""

    def find(text: str) -> Iterator[SensitiveSpan]:
        plain, places, removed = _unescaped(text)
        for finder in finders:
            for span in finder(plain):
                start, end = (at + removed[bisect_left(places, at)] for at in span[:2])
                yield SensitiveSpan(start, end, span.kind)

    return find


def _unescaped(text: str) -> tuple[str, list[int], list[int]]:
    """Return the text, each escape's place in it, and how much the first n escapes took out."""
    places: list[int] = []
    removed = [0]

    def meaning(escape: re.Match[str]) -> str:
        places.append(escape.start() - removed[-1])
        removed.append(removed[-1] + len(escape[0]) - 1)
        return _MEANING[escape[1]] if escape[1] else chr(int(escape[2], 16))

    return _ESCAPE.sub(meaning, text) if "\\" in text else text, places, removed
