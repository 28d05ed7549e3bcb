"""Reads our own export: a `space` line, the records, and an `end` line that counts them."""

from collections.abc import Iterable, Iterator

from memory_service.domain.errors import InvalidError
from memory_service.importers.json_values import JsonValue
from memory_service.importers.records import BadRecordError, ExportRecord, Skipped, expect_object
from memory_service.importers.times import DateOrder, read_time

_FORMATS = (1, 2)
_TYPES = ("space", "memory", "block", "session", "tombstone", "turn_tombstone")


def is_export(line: object) -> bool:
    return isinstance(line, dict) and line.get("type") in _TYPES


def read_export(
    name: str, values: Iterable[JsonValue | Skipped], order: DateOrder | None
) -> Iterator[ExportRecord | Skipped]:
    """Yield an export's records. Raises at the end if it was cut off or has lost lines."""
    held, ended = 0, False
    for item in values:
        if isinstance(item, Skipped):
            held += 1
            yield item
            continue
        kind = item.value.get("type") if isinstance(item.value, dict) else None
        if kind == "end":
            _check_count(name, held, item.value.get("records"))
            held, ended = 0, True
            continue
        if kind == "space" and (found := item.value.get("format")) not in _FORMATS:
            raise InvalidError(
                f"{name} has the format {found!r:.20}, and this release reads up to "
                f"{_FORMATS[-1]}. If a later release wrote it, upgrade to import it."
            )
        held, ended = held + (kind != "space"), False
        yield _record(item, order)
    if not ended:
        raise InvalidError(
            f"{name} is cut off: an export's last line has the type 'end'. Export it again."
        )


def _record(item: JsonValue, order: DateOrder | None) -> ExportRecord | Skipped:
    try:
        body = expect_object(item.value, "it")
        time = read_time(body.get("created_at"), order)
    except BadRecordError as error:
        return error.at(item.where)
    body = body | {"created_at": time} if time else body
    # A tombstone must hold however old its turn was.
    expires = body.get("type") != "turn_tombstone"
    return ExportRecord(where=item.where, body=body, time=time if expires else None)


def _check_count(name: str, held: int, written: object) -> None:
    """Raise if the export holds fewer records than its `end` line says.

    A damaged line counts as held, because it is reported by itself.
    """
    if not isinstance(written, int | float):
        raise InvalidError(f"{name} has no count of `records` in its 'end' line. Export it again.")
    if held < written:
        raise InvalidError(
            f"{name} has lost lines: it holds {held:,} of the {written:,} records that were "
            "exported. Export it again or, if that was meant, correct `records` in its last line."
        )
