"""Streams the values of a JSON array, or of JSON Lines, holding one at a time.

Streaming parsers give up on a whole file at half an emoji, a NaN or a long integer, all of which
real exports have. The standard decoder takes them, so it is run over a sliding window.
"""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from memory_service.domain.errors import InvalidError, TooLargeError
from memory_service.importers.records import Skipped
from memory_service.importers.sources import MAX_RECORD_CHARACTERS, Source

NOT_JSON = "not valid JSON"

_CHUNK = 1024**2
_LONGEST_TOKEN = 16  # an error or an end this near the window's edge may be the edge's doing
_DECODER = json.JSONDecoder(strict=False)
_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_TOO_LARGE = f"larger than {MAX_RECORD_CHARACTERS // 1024**2} MB"


class JsonValue(NamedTuple):
    """A top-level JSON value, and where in the file it is."""

    where: str
    value: Any


def json_values(source: Source) -> Iterator[JsonValue | Skipped]:
    return _lines(source) if _has_lines(source) else _document(source)


def _has_lines(source: Source) -> bool:
    """Tell JSON Lines from a single JSON document."""
    first, _, rest = source.head.partition("\n")
    if source.suffix in (".jsonl", ".ndjson") and first.strip() != "{" and first[0] != "[":
        return True
    try:
        _DECODER.decode(first)
    except (ValueError, RecursionError):
        return False
    return bool(rest)


def _lines(source: Source) -> Iterator[JsonValue | Skipped]:
    lines = source.lines(MAX_RECORD_CHARACTERS)
    for number, line in enumerate(lines, 1):
        where = f"line {number}"
        if len(line) == MAX_RECORD_CHARACTERS and not line.endswith("\n"):
            next((piece for piece in lines if piece.endswith("\n")), None)
            yield Skipped(where, _TOO_LARGE)
        elif line := line.strip():
            try:
                yield JsonValue(where, _DECODER.decode(line.removesuffix(",")))
            except (ValueError, RecursionError):
                yield Skipped(where, NOT_JSON)


def _document(source: Source) -> Iterator[JsonValue]:
    window, numbers = _Window(source), count(1)
    while window.peek():
        if not window.take("["):
            yield JsonValue(f"record {next(numbers)}", window.value())
            continue
        while not window.take("]"):
            yield JsonValue(f"record {next(numbers)}", window.value())
            if not window.take(",") and window.peek() != "]":
                raise window.broken("Expecting ',' or ']'")


class _Window:
    """The part of a JSON document that is in memory, extended as values are parsed from it."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = ""
        self._at = 0
        self._lines_gone = 0

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end of the file."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._extend():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, character: str) -> bool:
        taken = self.peek() == character
        self._at += taken
        return taken

    def value(self) -> Any:
        self.peek()
        while True:
            edge = len(self._text) - _LONGEST_TOKEN
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated")
                if not ((unfinished or error.pos >= edge) and self._extend()):
                    self._at = len(self._text) if unfinished else error.pos
                    raise self.broken(error.msg) from None
            except (ValueError, RecursionError):
                raise self.broken("Nested too deeply, or a number is too long") from None
            else:
                if end < edge or not self._extend():
                    self._at = end
                    return value

    def broken(self, cause: str) -> InvalidError:
        name, line = self._source.name, self._lines_gone + self._text.count("\n", 0, self._at) + 1
        if not self.peek():
            return InvalidError(f"{name} is cut off at line {line}; save or download it again.")
        found = self._text[self._at : self._at + 12].partition("\n")[0]
        cause = cause.removesuffix(" at")
        return InvalidError(f"{name} is not valid JSON at line {line}: {cause} at {found!r}.")

    def _extend(self) -> bool:
        """Drop what was consumed and at least double the rest. False at the end of the file."""
        held = len(self._text) - self._at
        if held >= MAX_RECORD_CHARACTERS:
            raise TooLargeError(
                f"{self._source.name} has a record {_TOO_LARGE}. "
                "Save its messages or conversations as a JSON array, or one to a line."
            )
        if more := self._source.read(max(_CHUNK, min(held, MAX_RECORD_CHARACTERS - held))):
            self._lines_gone += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
