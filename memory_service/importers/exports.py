"""Our own export: a `space` line, the records, and an `end` line that proves it whole."""

from collections.abc import Iterable, Iterator

from memory_service.domain.errors import InvalidError
from memory_service.importers.json_values import Value
from memory_service.importers.records import BadRecordError, Exported, Skipped, expect_object
from memory_service.importers.times import DateOrder, read_time

_FORMAT = 1
_TYPES = ("space", "memory", "block", "tombstone")


def is_export(line: object) -> bool:
    return isinstance(line, dict) and line.get("type") in _TYPES


def exported(
    name: str, values: Iterable[Value | Skipped], order: DateOrder | None
) -> Iterator[Exported | Skipped]:
    ended = False
    for item in values:
        if isinstance(item, Skipped):
            yield item
            continue
        try:
            body = expect_object(item.value, "it")
            if body.get("type") == "space" and body.get("format") != _FORMAT:
                raise InvalidError(f"{name} is in another version's format; upgrade to import it.")
            ended = body.get("type") == "end"
            if not ended:
                time = read_time(body.get("created_at"), order)
                body = body | {"created_at": time} if time else body
                yield Exported(where=item.where, body=body, time=time)
        except BadRecordError as error:
            yield error.at(item.where)
    if not ended:
        raise InvalidError(
            f"{name} is cut off: an export's last line has the type 'end'. Export it again."
        )
