from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.text.dates import find_periods

WEDNESDAY = date(2024, 5, 15)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("on 2023-03-01?", "2023-03-01 2023-03-01"),
        ("at 2023-03-01T09:00:00Z", "2023-03-01 2023-03-01"),
        ("on March 1st, 2023", "2023-03-01 2023-03-01"),
        ("the 3rd of June", "2023-06-03 2023-06-03"),
        ("am 10.01.2024", "2024-01-10 2024-01-10"),
        ("on 1/2/2024", "2024-02-01 2024-02-01 2024-01-02 2024-01-02"),
        ("我2023年3月5日去了哪里", "2023-03-05 2023-03-05"),
        ("in February", "2024-02-01 2024-02-29"),
        ("May 2022", "2022-05-01 2022-05-31"),
        ("in March last year", "2023-03-01 2023-03-31"),
        ("the last week of August 2023", "2023-08-22 2023-08-31"),
        ("in 2021", "2021-01-01 2021-12-31"),
        ("last summer", "2023-06-01 2023-08-31"),
        ("last spring", "2023-03-01 2023-05-31"),
        ("yesterday", "2024-05-14 2024-05-14"),
        ("the day before yesterday", "2024-05-13 2024-05-13"),
        ("last week", "2024-05-06 2024-05-12"),
        ("last weekend", "2024-05-11 2024-05-12"),
        ("last Wednesday", "2024-05-08 2024-05-08"),
        ("last month", "2024-04-01 2024-04-30"),
        ("two weeks ago", "2024-04-28 2024-05-04"),
        ("in the past 10 days", "2024-05-05 2024-05-15"),
        ("between 1 March and 9 April", "2024-03-01 2024-04-09"),
    ],
)
def test_reads_a_period(text, expected):
    days = [str(day) for period in find_periods(text, WEDNESDAY) for day in period]
    assert days == expected.split()


@pytest.mark.parametrize(
    "text",
    [
        "May I march on?",
        "Is port 2024 open?",
        "version 1.2.2023.4",
        "It took a second in the sun",
        "What is in April's bag?",
        "it timed out after 2000 ms",
        "on 2023-02-30",
    ],
)
def test_ordinary_words_and_numbers_are_no_dates(text):
    assert find_periods(text, WEDNESDAY) == []


WORDS = "last next this 999 0 31 years days ago weekend winter Feb 2024 of in between and end"


@given(st.lists(st.sampled_from(WORDS.split()) | st.text(max_size=4)).map(" ".join), st.dates())
def test_any_text_on_any_day_gives_ordered_periods(text, today):
    assert all(first <= last for first, last in find_periods(text, today))
