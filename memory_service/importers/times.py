"""Reads a time however it is spelled, and never guesses."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Literal

from dateutil import parser

from memory_service.domain.errors import InvalidError
from memory_service.domain.times import as_utc, offset_of, with_offset
from memory_service.importers.records import BadRecordError

DateOrder = Literal["dmy", "mdy"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"\d{9,19}(\.\d+)?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?\d{2,4}")
# dateutil reads "GMT+2" as POSIX does, two hours behind; JavaScript and people mean ahead.
_ZONE_WORDS = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|(?<=\d{4}) \([\w ]+\)$")
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001


def read_time(value: object, order: DateOrder | None) -> datetime | None:
    """Parse a time from a number or text, with its offset, or return None if there is none.

    An unreadable time skips its record. A date that could be either of two days stops the import.
    """
    if value is None or value == "":
        return None
    with suppress(ValueError, ArithmeticError):
        if isinstance(value, str) and not _NUMBER.fullmatch(value.strip()):
            moment = _from_text(value.strip(), order)
            return with_offset(as_utc(moment), offset_of(moment) or None)
        if isinstance(value, str | int | float) and not isinstance(value, bool):
            return _from_unix_time(float(value))
    raise BadRecordError("its time is not a full date with a known zone, as 2024-03-01T09:00Z is")


def _from_unix_time(count: float) -> datetime:
    """Read Unix seconds, or milli-, micro- or nanoseconds if seconds would pass 5000 AD."""
    unit = next((unit for unit in (1, 1e3, 1e6) if count / unit < 1e11), 1e9)
    return _EPOCH + timedelta(seconds=count / unit)


def _from_text(text: str, order: DateOrder | None) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if len(text) > 100:
        raise ValueError
    numbers = _DAY_AND_MONTH.search(text)
    if numbers and order is None:
        first, second = int(numbers[1]), int(numbers[3])
        if first != second and 0 < min(first, second) <= max(first, second) <= 12:
            raise InvalidError(
                f"The date {numbers[0]} could be day-first or month-first; "
                "say which with --date-order dmy or --date-order mdy."
            )
    text, day_first = _ZONE_WORDS.sub("", text), bool(numbers) and order == "dmy"
    # A part that is missing is filled from the default, so two defaults expose it.
    one, other = (
        parser.parse(text, default=day, dayfirst=day_first, tzinfos=_zone) for day in _DEFAULTS
    )
    if one != other:
        raise ValueError
    return one


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:  # CST alone is Chicago, Havana or Shanghai
        raise ValueError
    return offset
