"""Reads a JSON file, by giving each of its records to the format that recognises it."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from memory_service.domain.errors import InvalidError, TooLargeError
from memory_service.importers.formats import all_readers
from memory_service.importers.formats.chats import items_of
from memory_service.importers.json_values import NOT_JSON, JsonValue, json_values
from memory_service.importers.message_fields import NO_CONTENT, NO_ROLE, is_message
from memory_service.importers.own_export import is_export, read_export
from memory_service.importers.readers import JsonReader, Options, guarded, listed
from memory_service.importers.records import (
    AmbiguousError,
    BadRecordError,
    FileRecord,
    Json,
    Recognised,
    Skipped,
)
from memory_service.importers.sources import Source

_UNKNOWN_RECORD = "neither a conversation nor a message"
_RECORDS_TO_PROBE = 50


def read_json(source: Source, options: Options) -> Iterator[FileRecord]:
    """Yield a JSON file's records. A file of something else gets one error, not one a record."""
    values = json_values(source)
    start: list[JsonValue | Skipped] = []
    for item in islice(values, _RECORDS_TO_PROBE):
        start.append(item)
        if isinstance(item, JsonValue):
            break
    if not start:
        raise InvalidError(f"{source.name} holds no records.")
    first = start[-1].value if isinstance(start[-1], JsonValue) else None
    if is_export(first):
        yield Recognised(source.name, "an export of memory-service")
        yield from read_export(source.name, chain(start, values), options.order)
        return

    records = _Dispatcher(source, options).read(chain(start, values))
    held: list[FileRecord] = []
    try:
        for record in islice(records, _RECORDS_TO_PROBE):
            held.append(record)
    except AmbiguousError:  # what is held may be what the question is about
        raise
    except (InvalidError, TooLargeError):
        yield from held
        raise
    if _is_something_else(held, start[0].where):
        raise _unknown(source.name, start[0], first)
    yield from chain(held, records)


def _is_something_else(held: list[FileRecord], first_place: str) -> bool:
    """Say whether a file's first records show that it is no history."""
    match held:
        case [Recognised(), Skipped(where, reason)] if where == first_place:
            return reason in (NO_CONTENT, NO_ROLE)  # one object with an `author`, as package.json
    return all(isinstance(r, Skipped) and r.reason in (_UNKNOWN_RECORD, NOT_JSON) for r in held)


def _unknown(name: str, item: JsonValue | Skipped, first: object) -> InvalidError:
    found = item.reason if isinstance(item, Skipped) else _UNKNOWN_RECORD
    if isinstance(first, dict) and first and isinstance(item, JsonValue):
        found = f"an object with {listed(first)}"
    return InvalidError(
        f"{name} does not hold chats, memories or an export: {item.where} is {found}. "
        'To import it as a chat, write each message as {"role": "user", "content": "..."}.'
    )


class _Dispatcher:
    """The readers of one file. Most files need only one, but a file may mix formats."""

    def __init__(self, source: Source, options: Options) -> None:
        self._source = source
        self._options = options
        self._formats = [each for each in all_readers() if issubclass(each, JsonReader)]
        self._readers: dict[type[JsonReader], JsonReader] = {}
        self._sole: type[JsonReader] | None = None

    def read(self, values: Iterator[JsonValue | Skipped]) -> Iterator[FileRecord]:
        try:
            for item in values:
                if isinstance(item, Skipped):
                    yield item
                else:
                    yield from guarded(item.where, self._record(*item))
        except AmbiguousError:
            raise
        except (InvalidError, TooLargeError):  # what came before the fault is kept
            with suppress(AmbiguousError):
                yield from self._finish()
            raise
        yield from self._finish()

    def _finish(self) -> Iterator[FileRecord]:
        for reader in self._readers.values():
            yield from reader.finish()

    def _record(self, where: str, value: object) -> Iterator[FileRecord]:
        record = {"messages": value} if isinstance(value, list) else value
        if not isinstance(record, dict) or (kind := self._sole or self._format(record)) is None:
            raise BadRecordError(_UNKNOWN_RECORD)
        items = (kind.last_resort and items_of(record)) or []
        if any(map(self._is_conversation, items)):  # {"conversations": [...]} around an export
            for number, item in enumerate(items, 1):
                place = f"{where}, conversation {number}"
                yield from guarded(place, self._record(place, item))
            return
        if kind not in self._readers:
            self._readers[kind] = kind(self._source, self._options)
            self._sole = kind if kind.takes_the_rest else None
            yield Recognised(self._source.name, self._readers[kind].describe(record))
        yield from self._readers[kind].read(where, record)

    def _format(self, record: Json) -> type[JsonReader] | None:
        return next((each for each in self._formats if each.recognises(record)), None)

    def _is_conversation(self, item: object) -> bool:
        return isinstance(item, dict) and not is_message(item) and bool(self._format(item))
