"""Conversions of instants, and the local time at which something was said.

Every `datetime` in the service has a time zone. One whose `tzinfo` is `UTC` itself says nothing
about where its writer was, like a time that ends in `Z` (RFC 9557 §2). Any other has an offset.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from memory_service.domain.errors import InvalidError

Clock = Callable[[], datetime]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MINUTE = timedelta(minutes=1)


def utc_now() -> datetime:
    return datetime.now(UTC)


def as_utc(moment: datetime) -> datetime:
    """Convert to UTC. A time with no zone is taken to be in UTC already."""
    return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)


def to_micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def from_micros(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def to_iso(moment: datetime) -> str:
    return as_utc(moment).isoformat().replace("+00:00", "Z")


def to_iso_with_offset(moment: datetime) -> str:
    """Write a time as ISO 8601 with its writer's offset, or with `Z` if it has none."""
    return to_iso(moment) if offset_of(moment) is None else moment.isoformat()


def from_iso(text: str) -> datetime:
    """Read ISO 8601 and keep its offset. Of `Z`, `-00:00` and `+00:00`, only the last is one.

    A date alone gets the offset 0, so that it stays the same day in every zone.
    """
    moment = datetime.fromisoformat(text)
    if len(text) <= len("2024-03-04"):
        return with_offset(as_utc(moment), 0)
    if moment.tzinfo is UTC and text.endswith(("+00:00", "+0000", "+00")):
        return with_offset(moment, 0)
    return moment if moment.tzinfo else as_utc(moment)


def offset_of(moment: datetime) -> int | None:
    """The writer's offset in minutes east of UTC, or None if the time came without one."""
    offset = moment.utcoffset()
    return None if offset is None or moment.tzinfo is UTC else int(offset / _MINUTE)


def with_offset(moment: datetime, offset: int | None) -> datetime:
    """The same instant at an offset, which `offset_of` then gives back."""
    if offset is None:
        return as_utc(moment)
    return moment.astimezone(timezone(offset * _MINUTE, "local"))  # unnamed, zero would be `UTC`


def local_time(moment: datetime, offset: int | None, zone: str | None) -> datetime:
    """What the writer's clock showed: by their own offset, else in the zone, else in UTC."""
    if offset is None and zone is not None:
        return moment.astimezone(ZoneInfo(zone))
    return with_offset(moment, offset)


def check_timezone(name: str, field: str = "timezone") -> str:
    """Return the name if it is an IANA time zone, or raise `InvalidError` naming `field`."""
    if name not in zone_names():
        raise InvalidError(
            f"{field} must be the IANA name of a time zone, like Europe/Lisbon or UTC.", field=field
        )
    return name


@cache
def zone_names() -> frozenset[str]:
    """List the IANA zones, without "localtime", which is whatever this machine is set to."""
    return frozenset(available_timezones() - {"localtime"})
