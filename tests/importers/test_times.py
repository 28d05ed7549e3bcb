from datetime import UTC, datetime

import pytest

from memory_service.domain.errors import InvalidError
from memory_service.domain.times import local_time, offset_of
from memory_service.importers.records import BadRecordError
from memory_service.importers.times import read_time


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-03-21T09:30:00Z",
        "2024-03-21 09:30",
        "2024-03-21T11:30:00+02:00",
        "2024/03/21 09:30:00 UTC",
        "21.03.2024 09:30",
        "3/21/2024 9:30 AM",
        "March 21, 2024 at 9:30am",
        "Thu, 21 Mar 2024 09:30:00 GMT",
        "Thu Mar 21 2024 10:30:00 GMT+0100 (Central European Standard Time)",
        1711013400,
        1711013400_000,
        1711013400_000_000,
        " 1711013400.0 ",
        202403210930,
        20240321093000,
        "20240321093000",
    ],
)
def test_every_spelling_gives_the_same_instant(spelling):
    assert read_time(spelling, None) == datetime(2024, 3, 21, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        2024,
        45365,
        20241399,
        "soon",
        "March 21",
        "09:30",
        "21 Mar 2024 09:30 CST",
        True,
        [],
        float("nan"),
        1e400,
    ],
)
def test_a_time_that_would_need_a_guess_spoils_its_record(value):
    with pytest.raises(BadRecordError):
        read_time(value, None)


def test_day_and_month_are_never_guessed():
    with pytest.raises(InvalidError, match="--date-order"):
        read_time("01/02/2024", None)
    assert read_time("01/02/2024", "dmy").month == 2
    assert read_time("01/02/2024", "mdy").month == 1
    assert read_time("2024/01/02", "dmy").month == 1


@pytest.mark.parametrize("spelling", [20240314, 20240314.0, "20240314"])
def test_eight_digits_are_a_day_not_a_count_of_seconds(spelling):
    assert read_time(spelling, None) == datetime(2024, 3, 14, tzinfo=UTC)


@pytest.mark.parametrize(
    ("spelling", "day"),
    [
        *((date, 14) for date in ("2024-03-14", "14 March 2024", 20240314, "2024-03-14 00:00:00")),
        ("2024-03-14T00:00:00Z", 13),
        ("2024-03-14 02:00", 13),
    ],
)
def test_a_date_alone_is_the_same_day_in_california(spelling, day):
    moment = read_time(spelling, None)
    assert local_time(moment, offset_of(moment), "America/Los_Angeles").day == day
