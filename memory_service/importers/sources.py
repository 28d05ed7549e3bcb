"""Opens a file, or the files in a zip, as a stream of text."""

import codecs
import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import PurePosixPath
from typing import IO

import webencodings

from memory_service.domain.errors import InvalidError, TooLargeError

MAX_UNPACKED_BYTES = 4 * 1024**3
MAX_RECORD_CHARACTERS = 64 * 1024**2
NOTE_SUFFIXES = (".txt", ".text", ".md", ".markdown")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_HEAD_BYTES = 1024**2
_CHUNK_BYTES = 64 * 1024
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)


class Source:
    """The text of one file, with every line ending read as a newline.

    `head` is its start, from which the format is told before any of it is consumed.
    """

    def __init__(self, name: str, chunks: Iterable[bytes], encoding: str | None) -> None:
        self.name = name
        self.suffix = PurePosixPath(name).suffix.lower()
        self._pieces = _decode(name, chunks, encoding or "utf-8")
        start = next(self._pieces, "")
        if "\0" in start[:1024]:
            raise _not_text(name)
        self.head = start.lstrip("\ufeff").strip()
        self._piece = io.StringIO(start)

    def read(self, size: int) -> str:
        """Read `size` characters, or fewer at the end of the file."""
        text = self._piece.read(size)
        while len(text) < size and self._next_piece():
            text += self._piece.read(size - len(text))
        return text

    def lines(self, longest: int) -> Iterator[str]:
        """Yield the lines. One of more than `longest` characters comes in several parts."""
        while True:
            line = self._piece.readline(longest)
            while len(line) < longest and not line.endswith("\n") and self._next_piece():
                line += self._piece.readline(longest - len(line))
            if not line:
                return
            yield line.lstrip("\ufeff")  # files that were joined keep their byte-order marks

    def _next_piece(self) -> bool:
        piece = next(self._pieces, None)
        self._piece = io.StringIO(piece)
        return piece is not None


def _decode(name: str, chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """Decode a file as its byte-order mark says or, without one, as `encoding`."""
    try:
        "".encode(encoding)  # unlike a lookup, this refuses codecs such as "hex"
    except (LookupError, ValueError):
        raise InvalidError(f"There is no text encoding called {encoding!r}.") from None
    codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        pieces, _ = webencodings.iter_decode(chunks, codec, errors="strict")
        yield from map(newlines.decode, pieces)
    except UnicodeError as error:
        used = getattr(error, "encoding", "")
        if used == "utf-8" and b"\0" in getattr(error, "object", b"")[:1024]:
            raise _not_text(name) from None
        raise InvalidError(
            f"{name} is not valid {(used if used.startswith('utf') else encoding).upper()}. "
            "Name its encoding, as in --encoding windows-1252."
        ) from None
    yield newlines.decode("", final=True)


def _not_text(name: str) -> InvalidError:
    return InvalidError(
        f"{name} is not a text file. Import JSON, text, Markdown or a zip. "
        "If it is text, save it as UTF-8 or name its encoding, as in --encoding utf-16-le."
    )


def _chunks(head: bytes, rest: IO[bytes]) -> Iterator[bytes]:
    return chain([head], iter(partial(rest.read, _CHUNK_BYTES), b""))


def open_sources(name: str, stream: IO[bytes], encoding: str | None) -> Iterator[Source]:
    """Yield the file itself or, if it is a zip, each of its files that can be imported."""
    start = stream.read(_HEAD_BYTES)
    if not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield Source(name, _chunks(start, stream), encoding)
    elif not stream.seekable():
        raise InvalidError("A zip cannot be read from a pipe; give its file name.")
    else:
        yield from _unzipped(name, stream, encoding)


def _unzipped(name: str, stream: IO[bytes], encoding: str | None) -> Iterator[Source]:
    try:
        with zipfile.ZipFile(stream) as archive:
            for member in _members(name, archive):
                with archive.open(member) as unpacked:
                    chunks = _chunks(unpacked.read(_HEAD_BYTES), unpacked)
                    yield Source(member.filename, chunks, encoding)
    except (ValueError, OSError) as error:  # what zipfile raises for a wrong offset or name
        raise zipfile.BadZipFile(error) from error


def _members(name: str, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Choose the files of a zip to import.

    If it has a provider's conversations, only those are taken: the rest is about the account.
    """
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
