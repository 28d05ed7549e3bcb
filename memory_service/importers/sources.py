"""Opens a file, or the files in a zip, as text, however it was saved."""

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from memory_service.domain.errors import InvalidError, TooLargeError

MAX_UNPACKED_BYTES = 4 * 1024**3
MAX_RECORD_CHARACTERS = 64 * 1024**2
NOTE_SUFFIXES = (".txt", ".text", ".md", ".markdown")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_HEAD = 1024**2
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)


class Source:
    """One file's text. `head` is its start, for telling the format before reading it."""

    def __init__(self, name: str, stream: IO[bytes], encoding: str | None) -> None:
        self.name = name
        self.suffix = PurePosixPath(name).suffix.lower()
        start = stream.read(_HEAD)
        self._encoding = encoding or json.detect_encoding(start)
        try:
            self._text = io.TextIOWrapper(
                io.BufferedReader(_Rejoined(start, stream)), encoding=self._encoding
            )
        except LookupError:
            raise InvalidError(f"There is no text encoding called {encoding!r}.") from None
        head = start.decode(self._encoding, errors="replace")
        if "\0" in head[:1024]:
            raise InvalidError(f"{name} is not a text file. Import JSON, text, Markdown or a zip.")
        self.head = head.lstrip("\ufeff").strip().replace("\r", "\n")

    def read(self, size: int) -> str:
        return self._decoded(self._text.read, size)

    def lines(self, longest: int) -> Iterator[str]:
        """A line of more than `longest` characters comes in several pieces."""
        while line := self._decoded(self._text.readline, longest):
            yield line.lstrip("\ufeff")  # files that were joined keep their byte-order marks

    def _decoded(self, read: Callable[[int], str], size: int) -> str:
        try:
            return read(size)
        except UnicodeError:
            raise InvalidError(
                f"{self.name} is not valid {self._encoding.removesuffix('-sig').upper()}. "
                "Name its encoding, as in --encoding windows-1252."
            ) from None


class _Rejoined(io.RawIOBase):
    """A stream with what was already read from it put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, rest: IO[bytes]) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._start.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


def open_sources(name: str, stream: IO[bytes], encoding: str | None) -> Iterator[Source]:
    start = stream.read(4)
    if start not in (b"PK\x03\x04", b"PK\x05\x06"):
        yield Source(name, io.BufferedReader(_Rejoined(start, stream)), encoding)
    elif not stream.seekable():
        raise InvalidError("A zip cannot be read from a pipe; give its file name.")
    else:
        yield from _unzipped(name, stream, encoding)


def _unzipped(name: str, stream: IO[bytes], encoding: str | None) -> Iterator[Source]:
    try:
        with zipfile.ZipFile(stream) as archive:
            for member in _members(name, archive):
                with archive.open(member) as unpacked:
                    yield Source(member.filename, unpacked, encoding)
    except (ValueError, OSError) as error:  # what zipfile raises for a wrong offset or name
        raise zipfile.BadZipFile(error) from error


def _members(name: str, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """A provider's conversations if it has them, for its other files are about the account."""
    paths = {member: PurePosixPath(member.filename) for member in archive.infolist()}
    usable = [
        member
        for member, path in paths.items()
        if path.suffix.lower() in NOTE_SUFFIXES + JSON_SUFFIXES
        and not any(part.startswith(".") for part in path.parts)
    ]
    members = [
        member for member in usable if _CONVERSATIONS.fullmatch(paths[member].name)
    ] or usable
    if not members:
        raise InvalidError(f"{name} holds no JSON, text or Markdown file.")
    if any(member.flag_bits & 1 for member in members):
        raise InvalidError(f"{name} needs a password; unpack it first.")
    # zipfile never gives more than a member's declared size, so a false one gains nothing.
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise TooLargeError(f"{name} unpacks to more than 4 GB; unpack it and import its files.")
    return sorted(members, key=lambda member: member.filename)
