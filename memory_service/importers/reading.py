"""Tells a file's format, and reads it as a stream of records."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from lzma import LZMAError
from typing import IO

from memory_service.domain.errors import InvalidError
from memory_service.importers.chats import UNKNOWN_RECORD, ChatReader
from memory_service.importers.json_values import NOT_JSON, JsonValue, json_values
from memory_service.importers.notes import read_notes
from memory_service.importers.own_export import is_export, read_export
from memory_service.importers.records import FileRecord, Skipped
from memory_service.importers.sources import JSON_SUFFIXES, NOTE_SUFFIXES, Source, open_sources
from memory_service.importers.times import DateOrder

_LOOKS_LIKE_JSON = re.compile(r'[\[\s]*\{\s*"')
_FORMATS = "ChatGPT, Claude, OpenAI, Anthropic or ShareGPT chats, a list of messages or an export"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, LZMAError, EOFError, NotImplementedError)
_RECORDS_TO_PROBE = 50


def read_file(
    name: str, stream: IO[bytes], *, encoding: str | None = None, order: DateOrder | None = None
) -> Iterator[FileRecord]:
    """Yield the records of a file, or of each file in a zip.

    A bad record is yielded as `Skipped`. A file that cannot be read any further raises.
    """
    try:
        for source in open_sources(name, stream, encoding):
            in_zip = source.name != name
            if not source.head:
                if not in_zip:
                    raise InvalidError(f"{name} is empty.")
                yield Skipped(source.name, "empty", routine=True)
                continue
            for record in _records(source, order):
                yield replace(record, where=f"{source.name}, {record.where}") if in_zip else record
    except _ZIP_ERRORS as error:
        raise InvalidError(f"{name} is a damaged or unusual zip ({error}).") from None


def _records(source: Source, order: DateOrder | None) -> Iterator[FileRecord]:
    is_markdown = source.suffix in (".md", ".markdown")
    if source.suffix in JSON_SUFFIXES or (_LOOKS_LIKE_JSON.match(source.head) and not is_markdown):
        return _from_json(source, order)
    if source.suffix in (*NOTE_SUFFIXES, ""):
        return read_notes(source)
    raise InvalidError(
        f"{source.name} is not JSON, text, Markdown or a zip. "
        "To import it as notes, give it the extension .txt."
    )


def _from_json(source: Source, order: DateOrder | None) -> Iterator[FileRecord]:
    values = json_values(source)
    start: list[JsonValue | Skipped] = []
    for item in islice(values, _RECORDS_TO_PROBE):
        start.append(item)
        if isinstance(item, JsonValue):
            break
    if not start:
        raise InvalidError(f"{source.name} holds no records.")
    if isinstance(start[-1], JsonValue) and is_export(start[-1].value):
        yield from read_export(source.name, chain(start, values), order)
        return
    # A file of something else gets one message rather than one for each record.
    records = _chats(chain(start, values), order)
    unrecognised: list[Skipped] = []
    for record in islice(records, _RECORDS_TO_PROBE):
        if not (isinstance(record, Skipped) and record.reason in (UNKNOWN_RECORD, NOT_JSON)):
            yield from chain(unrecognised, [record], records)
            return
        unrecognised.append(record)
    first = unrecognised[0]
    raise InvalidError(f"{source.name} does not hold {_FORMATS}: {first.where} is {first.reason}.")


def _chats(values: Iterator[JsonValue | Skipped], order: DateOrder | None) -> Iterator[FileRecord]:
    chats = ChatReader(order)
    for item in values:
        yield from [item] if isinstance(item, Skipped) else chats.read(*item)
    yield from chats.finish()
