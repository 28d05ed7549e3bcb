"""Finding the days that a query speaks of.

It reads English phrases, and dates in figures in any language. General date parsers take ordinary
words and port numbers for dates, so only unmistakable forms are read here.
"""

import calendar
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

from memory_service.text.time_phrases import MONTHS, WEEKDAYS, in_english


class Period(NamedTuple):
    """The days from `first` to `last`, both included. An open end is `date.min` or `date.max`."""

    first: date
    last: date


class _Mention(NamedTuple):
    """A period, and where the text names it. `any_year` says that the year was left to a guess."""

    start: int
    end: int
    period: Period
    any_year: bool


_MONTHS = [name[:3] for name in MONTHS]
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNTS = {word: n for n, word in enumerate((*_NUMBERS, "eleven", "twelve"), 1)}
_COUNTS |= {"a": 1, "a couple of": 2, "couple of": 2, "a few": 3, "few": 3, "several": 4}
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_REACH = _DAYS_IN | {"night": 1}  # a weekend or a weekday is within a week
_DAYS_BACK = {"day before yesterday": 2, "yesterday": 1, "last night": 1, "today": 0}
_DAYS_BACK |= {"tonight": 0, "this morning": 0, "this afternoon": 0, "tomorrow": -1}
_STEPS = {"last": -1, "previous": -1, "past": -1, "this": 0, "next": 1}
_PARTS = {"early": (1, 10), "beginning": (1, 10), "start": (1, 10), "mid": (10, 20)}
_PARTS |= {"middle": (10, 20), "late": (20, 31), "end": (20, 31), "first week": (1, 7)}
_PARTS |= {"second week": (7, 14), "third week": (14, 21), "last week": (22, 31)}

_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_NOT_A_VERB = r"(?!(?<=this )may [a-z]|(?<=and )(?:may|march) [a-z])"
_UNLINKED = r"(?! (?:before|after) (?:the )?  )"  # "on Friday before" a date that was blanked out
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_OF_YEAR = rf"(?:,? ?(?:of )?{_YEAR}| (?P<step>last|this) year)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = r"(?P<unit>day|week|month|year)s?"
_STEP = rf"(?P<step>{'|'.join(_STEPS)})"
_DURING = (
    r"in|during|since|of|from|until|till|through|prior to|up to|by|before|after|around|between"
    r"|and|throughout"
)
# A round number, or one before a unit, is more often an amount than a year.
_AMOUNT = (
    r"(?:2000|1900) ?[a-z]|\d+ ?(?:ms|px|mb|bytes|tokens|words|steps|calories|euros|dollars)\b"
)

_DAY_LENGTH = timedelta(1)
_LINK = re.compile(
    rf"(?:\b(?:{_COUNT} )?(?P<unit>day|night|week|weekend|month|year|{'|'.join(WEEKDAYS)})s? +)?"
    r"\b(?P<link>since|starting(?: from| in| on)?|after|later than|before|prior to|earlier than"
    r"|until|till|up to|from|between) +(?:the )?$"
)
_LINK_CHARS = 48
_ONWARDS = re.compile(r" +(?:onwards?\b|or later\b|on *(?:[,.?!]|$))")
_TO = re.compile(r" *(?:to|until|till|through|[-–]|(?:and|but) before|(?P<and>and)) *(?:the )?")

Fields = dict[str, str]


def find_periods(text: str, today: date) -> list[Period]:
    """The periods in a text, in its order. Two that bound a range come as one."""
    text = in_english(text)
    mentions = sorted(_mentions(text, today), key=lambda mention: mention.start)
    periods = []
    while mentions:
        mention = mentions.pop(0)
        link = _LINK.search(text, max(mention.start - _LINK_CHARS, 0), mention.start)
        fields = _fields(link) if link else {}
        to = _TO.fullmatch(text, mention.end, mentions[0].start) if mentions else None
        with suppress(ValueError, OverflowError):  # at the ends of the calendar
            if to and (not to["and"] or fields.get("link") == "between"):
                periods.append(_range(mention, mentions.pop(0)))
            elif _ONWARDS.match(text, mention.end):
                periods.append(Period(mention.period.first, date.max))
            else:
                periods.append(_linked(mention.period, fields))
    return periods


def _mentions(text: str, today: date) -> Iterator[_Mention]:
    for pattern, read in _RULES:
        for match in pattern.finditer(text):
            fields = _fields(match)
            start, end = match.start() + len(fields.get("cue", "")), match.end()
            any_year = "month" in fields and not fields.keys() & {"year", "step"}
            with suppress(ValueError, OverflowError, KeyError):  # such as 30 February
                for period in list(read(fields, today)):
                    yield _Mention(start, end, period, any_year)
                    # Blanked out, or a looser form would read it again.
                    text = text[:start] + " " * (end - start) + text[end:]


def _fields(match: re.Match[str]) -> Fields:
    return {name: value for name, value in match.groupdict().items() if value}


def _range(start: _Mention, end: _Mention) -> Period:
    """From one mention to another. In "from March to June 2022", March is in 2022 too."""
    first, last = start.period.first, end.period.last
    if start.any_year:
        first += relativedelta(year=last.year)
        first -= relativedelta(years=first > last)
    elif end.any_year:
        last += relativedelta(year=first.year)
        last += relativedelta(years=first > last)
    return Period(first, last) if first <= last else Period(end.period.first, start.period.last)


def _linked(period: Period, fields: Fields) -> Period:
    """What the words before a period make of it: "since May" is open, "the week before" is not."""
    reach = _count(fields) * timedelta(_REACH.get(fields["unit"], 7)) if "unit" in fields else None
    match fields.get("link", "").partition(" ")[0]:
        case "since" | "starting":
            return Period(period.first, date.max)
        case "until" | "till" | "up":
            return Period(date.min, period.last)
        case "after" | "later":
            return Period(period.last + _DAY_LENGTH, period.last + reach if reach else date.max)
        case "before" | "prior" | "earlier":
            return Period(period.first - reach if reach else date.min, period.first - _DAY_LENGTH)
    return period


def _calendar_date(fields: Fields, today: date) -> Iterator[Period]:
    """Read a day, a month or a part of one. With no year, take the latest that has begun."""
    name = fields["month"]
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    first, last = _PARTS.get(fields.get("part", ""), (1, 31))
    if "day" in fields:
        first = last = int(fields["day"])
    year = _year(fields, today, (month, first))
    last = min(last, calendar.monthrange(year, month)[1])
    yield Period(date(year, month, first), date(year, month, last))


def _year(fields: Fields, today: date, start: tuple[int, int]) -> int:
    if "step" in fields:
        return today.year + _STEPS[fields["step"]]
    return int(fields.get("year", today.year - (start > (today.month, today.day))))


def _figures(fields: Fields, today: date) -> Iterator[Period]:
    """Read a date in figures: day first and, unless it has dots, month first as well."""
    a, b = int(fields["a"]), int(fields["b"])
    for day, month in dict.fromkeys([(a, b), (b, a)] if fields["mark"] != "." else [(a, b)]):
        with suppress(ValueError):
            yield _days(date(int(fields["year"]), month, day))


def _season(fields: Fields, today: date) -> Iterator[Period]:
    month = _SEASONS[fields["season"]]
    first = date(_year(fields, today, (month, 1)), month, 1)
    if "last" in fields and first + relativedelta(months=3) > today:
        first -= relativedelta(years=1)
    yield Period(first, first + relativedelta(months=3, days=-1))


def _whole_year(fields: Fields, today: date) -> Iterator[Period]:
    year = int(fields["year"])
    yield Period(date(year, 1, 1), date(year, 12, 31))


def _ago(fields: Fields, today: date) -> Iterator[Period]:
    unit = _DAYS_IN[fields["unit"]]
    slack = unit // 2 + (unit if "few" in fields["count"] else 0)
    day = today - timedelta(_count(fields) * unit)
    yield Period(day - timedelta(slack), day + timedelta(slack))


def _trailing(fields: Fields, today: date) -> Iterator[Period]:
    yield Period(today - timedelta(_count(fields) * _DAYS_IN[fields["unit"]]), today)


def _count(fields: Fields) -> int:
    count = fields.get("count", "1")
    return _COUNTS.get(count) or int(count)


def _calendar_unit(fields: Fields, today: date) -> Iterator[Period]:
    step = _STEPS[fields["step"]]
    monday = today - timedelta(today.weekday() - 7 * step)
    match fields["unit"]:
        case "week":
            yield _days(monday, 7)
        case "weekend":
            yield _days(monday + timedelta(5), 2)
        case "month":
            first = today + relativedelta(months=step, day=1)
            yield Period(first, first + relativedelta(day=31))
        case _:
            yield from _whole_year({"year": str(today.year + step)}, today)


def _weekday(fields: Fields, today: date) -> Iterator[Period]:
    back = (today.weekday() - WEEKDAYS.index(fields["weekday"])) % 7
    yield _days(today - timedelta(back or 7))


def _near_day(fields: Fields, today: date) -> Iterator[Period]:
    yield _days(today - timedelta(_DAYS_BACK[fields["name"]]))


def _days(first: date, count: int = 1) -> Period:
    return Period(first, first + timedelta(count - 1))


_FORMS: dict[str, Callable[[Fields, date], Iterator[Period]]] = {  # the most specific first
    rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:t[\d:]+z?)?": _calendar_date,
    rf"(?P<step>last|this) year[ の]+(?:in|{_DAY}) {_MONTH}": _calendar_date,
    rf"(?P<a>\d\d?)(?P<mark>[-/.])(?P<b>\d\d?)(?P=mark){_YEAR}": _figures,
    rf"{_DAY} (?:of )?{_MONTH}{_OF_YEAR}?": _calendar_date,
    rf"{_MONTH} (?:the )?{_DAY}{_OF_YEAR}?": _calendar_date,
    rf"(?P<part>{'|'.join(_PARTS)})(?: of |[- ]){_MONTH}{_OF_YEAR}?": _calendar_date,
    rf"{_MONTH}{_OF_YEAR}": _calendar_date,
    rf"(?:(?P<cue>(?:{_DURING}) )|(?:last|this) ){_NOT_A_VERB}{_MONTH}(?!')": _calendar_date,
    rf"(?P<cue>  (?:to|-) ){_MONTH}(?!')": _calendar_date,  # after a mention that was blanked out
    rf"(?P<season>{'|'.join(_SEASONS)}){_OF_YEAR}": _season,
    rf"(?:(?P<last>last)|this|(?:in|over|during) the) (?P<season>{'|'.join(_SEASONS)})": _season,
    rf"(?P<cue>(?:{_DURING}) )(?!{_AMOUNT}){_YEAR}": _whole_year,
    rf"{_COUNT} {_UNIT} ago": _ago,
    rf"(?:last|past) {_COUNT} {_UNIT}": _trailing,
    rf"(?:the last|past) {_UNIT}(?! of)": _trailing,
    rf"{_STEP} (?P<unit>weekend|week|month|year)(?! of){_UNLINKED}": _calendar_unit,
    rf"(?:last|past|on) (?P<weekday>{'|'.join(WEEKDAYS)}){_UNLINKED}": _weekday,
    rf"(?P<name>{'|'.join(_DAYS_BACK)})": _near_day,
}
_RULES = [
    (re.compile(rf"(?<![\w./-]){form}(?:(?<!\w)|(?!\w|[./-]\w))", re.ASCII), read)
    for form, read in _FORMS.items()
]
