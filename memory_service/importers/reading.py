"""Reads a file, a zip or a folder as a stream of records."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from lzma import LZMAError
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from memory_service.domain.errors import InvalidError, TooLargeError
from memory_service.importers import files, unreadable
from memory_service.importers.files import Member
from memory_service.importers.formats import all_readers
from memory_service.importers.json_records import read_json
from memory_service.importers.notes import read_document
from memory_service.importers.readers import Options, TextReader
from memory_service.importers.records import (
    AmbiguousError,
    ExportRecord,
    FileRecord,
    NewMemory,
    Recognised,
    Skipped,
    SkippedFile,
    Title,
)
from memory_service.importers.sources import Source, check_encoding

MAX_UNPACKED_BYTES = 4 * 1024**3

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_LOOKS_LIKE_JSON = re.compile(r'[\[\s]*\{\s*"')
_HEAD_BYTES = 1024**2
_CHUNK_BYTES = 64 * 1024
_MOST_NESTED_ZIPS = 3
_ZIP_START = (b"PK\x03\x04", b"PK\x05\x06")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, NotImplementedError)
_NO_OPTIONS = Options()


def read_file(name: str, stream: IO[bytes], options: Options = _NO_OPTIONS) -> Iterator[FileRecord]:
    """Yield the records of a file, or of each file in a zip.

    A bad record is yielded as `Skipped`, and a bad file in a zip as `SkippedFile`. If the file
    itself cannot be read any further, this raises.
    """
    return _Walk(options).file(name, name, stream, depth=0)


def read_folder(folder: Path, options: Options = _NO_OPTIONS) -> Iterator[FileRecord]:
    """Yield the records of each file under a folder, as if it were a zip."""
    return _Walk(options).members(str(folder), "", files.in_folder(folder), depth=0)


class _Walk:
    """One import's way through its files. All its zips together may unpack to the limit."""

    def __init__(self, options: Options) -> None:
        check_encoding(options.encoding or "utf-8")
        self._options = options
        self._unpacked = 0
        self._text_formats = [each for each in all_readers() if issubclass(each, TextReader)]
        text_suffixes = chain.from_iterable(each.suffixes for each in self._text_formats)
        self._suffixes = {".zip", *_JSON_SUFFIXES, *text_suffixes}

    def file(
        self, name: str, path: str, stream: IO[bytes], depth: int, *, is_member: bool = False
    ) -> Iterator[FileRecord]:
        start = stream.read(_HEAD_BYTES)
        if start.startswith(_ZIP_START):
            yield from self._zip(name, f"{name}/" if is_member else "", stream, depth)
            return
        if description := unreadable.by_start(start):
            raise InvalidError(unreadable.explain(name, description))
        chunks = chain([start], iter(partial(stream.read, _CHUNK_BYTES), b""))
        source = Source(name, chunks, self._options.encoding, path)
        if not (source.head or is_member):
            raise InvalidError(f"{name} is empty.")
        if not source.head:
            yield Skipped(name, "empty", routine=True)
            yield from read_document(path, ())  # it may have had paragraphs that are now outdated
            return
        for record in self._records(source):
            if is_member and isinstance(record, NewMemory | Title | ExportRecord | Skipped):
                record = replace(record, where=f"{name}, {record.where}")
            yield record

    def members(
        self, name: str, prefix: str, members: Sequence[Member], depth: int
    ) -> Iterator[FileRecord]:
        """Read the files of the folder or zip `name`. `prefix` goes before theirs in messages."""
        chosen = list(files.choose(members, self._suffixes, prefix))
        usable = [member for member in chosen if isinstance(member, Member)]
        if (size := self._unpacked + sum(member.size for member in usable)) > MAX_UNPACKED_BYTES:
            raise TooLargeError(
                f"{name} unpacks to more than 4 GB; unpack it and import its files."
            )
        self._unpacked = size
        for member in chosen:
            if isinstance(member, Member):
                yield from self._member(prefix + member.path, member, depth)
            else:
                yield member
        if not (usable or prefix):
            raise InvalidError(f"{name} holds no JSON, text, Markdown or HTML file.")

    def _member(self, name: str, member: Member, depth: int) -> Iterator[FileRecord]:
        """Read one of several files, whose failure must not stop the others."""
        begun = False
        try:
            with member.open() as stream:
                for record in self.file(name, member.path, stream, depth, is_member=True):
                    begun = begun or isinstance(record, NewMemory | ExportRecord)
                    yield record
        except files.RefusedError as error:
            yield SkippedFile(name, f"{name} {error}.")
        except (InvalidError, TooLargeError) as error:
            message = error.detail if name in error.detail else f"{name}: {error.detail}"
            yield SkippedFile(name, message, begun or isinstance(error, AmbiguousError))
        except (OSError, ValueError, *_ZIP_ERRORS) as error:  # a wrong offset is a ValueError
            cause = getattr(error, "strerror", None) or error
            yield SkippedFile(name, f"{name} is damaged or cannot be read ({cause}).", begun)

    def _zip(self, name: str, prefix: str, stream: IO[bytes], depth: int) -> Iterator[FileRecord]:
        if not stream.seekable():
            raise InvalidError("A zip cannot be read from a pipe; give its file name.")
        if depth >= _MOST_NESTED_ZIPS:
            raise InvalidError(f"{name} is inside {depth} other zips; unpack those first.")
        if isinstance(stream, zipfile.ZipExtFile):  # in which each seek back unpacks it all again
            with TemporaryFile() as copy:
                stream.seek(0)
                shutil.copyfileobj(stream, copy)
                yield from self._zip(name, prefix, copy, depth)
            return
        try:
            archive = zipfile.ZipFile(stream)
        except (OSError, ValueError, *_ZIP_ERRORS) as error:
            raise InvalidError(f"{name} is a damaged or unusual zip ({error}).") from None
        with archive:
            if description := unreadable.by_members(archive.namelist()):
                raise InvalidError(unreadable.explain(name, description))
            yield from self.members(name, prefix, files.in_zip(archive), depth + 1)

    def _records(self, source: Source) -> Iterator[FileRecord]:
        may_be_json = source.suffix not in (".md", ".markdown")
        if source.suffix in _JSON_SUFFIXES or (may_be_json and _LOOKS_LIKE_JSON.match(source.head)):
            yield from read_json(source, self._options)
        elif kind := next((each for each in self._text_formats if each.recognises(source)), None):
            records = kind(source, self._options).read()
            yield Recognised(source.name, kind.name)
            yield from records
        else:
            raise InvalidError(unreadable.explain(source.name, unreadable.by_name(source.name)))
