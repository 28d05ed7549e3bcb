"""Reads a time however it is spelled, and never guesses."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from typing import Literal

from memory_service.domain.times import as_utc, offset_of, with_offset
from memory_service.importers.records import AmbiguousError, BadRecordError

DateOrder = Literal["dmy", "mdy"]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NUMBER = re.compile(r"\d{9,19}(\.\d+)?")
_LEAST_UNIX_TIME = 1e8  # 1973. A smaller number is a year, a counter or a spreadsheet's day
# As Unix time, such a number would fall in the 1970s or after 2500.
_DIGITS_OF_A_DATE = re.compile(
    r"((?:19|20)\d\d)([01]\d)([0-3]\d)(?:([0-2]\d)([0-5]\d)([0-5]\d)?)?(?:\.0)?"
)
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?\d{2,4}")
# dateutil reads "GMT+2" as POSIX does, two hours behind; JavaScript and people mean ahead.
_ZONE_WORDS = re.compile(r"(?:GMT|UTC)(?=[+-]\d)|(?<=\d{4}) \([\w ]+\)$")
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))  # noqa: DTZ001


def read_time(value: object, order: DateOrder | None) -> datetime | None:
    """Parse a time from a number or text, with its offset, or return None if there is none.

    An unreadable time skips its record. A date that could be either of two days stops the import.
    """
    if value is None or isinstance(value, datetime):
        return value
    if value in ("", 0) and value is not False:
        return None
    with suppress(ValueError, ArithmeticError):
        if digits := _DIGITS_OF_A_DATE.fullmatch(str(value).strip()):
            year, month, day, hour, minute, second = (int(part or 0) for part in digits.groups())
            return _zoned(datetime(year, month, day, hour, minute, second))  # noqa: DTZ001
        if (count := _as_number(value)) is not None:
            if count >= _LEAST_UNIX_TIME:
                return _from_unix_time(count)
        elif isinstance(value, str):
            return _zoned(_from_text(value.strip(), order))
    raise BadRecordError("its time is not a full date with a known zone, as 2024-03-01T09:00Z is")


def unix_time(value: object) -> object:
    """Read a number that a format defines as Unix time. Anything else is left for `read_time`."""
    with suppress(ValueError, ArithmeticError):
        if count := _as_number(value):
            return _from_unix_time(count)
    return value


def time_in_ids(value: object, read: datetime | None) -> datetime | None:
    """Give the time that goes into a turn's id: any number as Unix time, as in release 0.1.0."""
    count = _as_number(value)
    with suppress(ValueError, ArithmeticError):
        return read if count is None else _from_unix_time(count)
    return read


def _zoned(moment: datetime) -> datetime:
    """Keep a time's offset, and take one with no zone as UTC.

    A date alone, to which spreadsheets add midnight, gets the offset 0. It is then the same day in
    every zone.
    """
    is_date = moment.tzinfo is None and moment.time() == time.min
    return with_offset(as_utc(moment), 0 if is_date else offset_of(moment) or None)


def _as_number(value: object) -> float | None:
    if isinstance(value, str):
        return float(value) if _NUMBER.fullmatch(value.strip()) else None
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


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
            raise AmbiguousError(
                f"The date {numbers[0]} could be day-first or month-first; "
                "say which with --date-order dmy or --date-order mdy."
            )
    text, day_first = _ZONE_WORDS.sub("", text), bool(numbers) and order == "dmy"
    from dateutil import parser  # only here, since the hook reads times and must start quickly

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
