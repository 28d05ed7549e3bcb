"""Puts the time phrases of other languages into the English that `dates.py` reads.

"¿Qué hice desde el 5 de marzo?" becomes "¿qué hice since 5 march?". The phrases and the months'
names are the Unicode CLDR's, through Babel, with the additions in `time_phrases.toml`.

Abbreviations are not read. A month's name is often a person's or a thing's too, so it counts only
with a day, a year, or a word such as "in" from its own language.
"""

import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from functools import cache, cached_property
from importlib.resources import files
from itertools import product
from math import inf
from typing import Any, Literal

import regex
from babel import Locale
from babel.dates import format_timedelta, get_relative_name

MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september"]
MONTHS += ["october", "november", "december"]
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAYS_IN: dict[Literal["day", "week", "month", "year"], int]
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}

# Where a language has one word for two of these, as Hindi does, the later one is kept.
_NEAR_DAYS = {1: "tomorrow", 0: "today", -1: "yesterday", -2: "day before yesterday"}
_PLURAL_FORMS = (1, 2, 3, 5, 11)  # between them, these counts take every form of a noun
_STEPS = {-1: "last", 0: "this", 1: "next"}
_UNSPACED = ("zh", "ja", "ko")  # Korean has spaces, but its particles join the word before them

_SYLLABLE = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]"
_WORD = regex.compile(rf"{_SYLLABLE}|[[\p{{L}}\p{{M}}]--{_SYLLABLE}]+", regex.V1)
_YEAR = r"(?:19|20)\d\d"
_HAS_FIGURES = regex.compile(rf"{_YEAR}|[月월]")
_FIGURES = rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}"
_NAMED_DATE = (
    r"(?:(?P<day>\d\d?)(?:\.|er|º|°|o)? (?:de )?)?(?P<month>{months})"
    rf"(?: (?:del? )?(?P<year>{_YEAR}))?|(?P<year>{_YEAR})"
)
_NUMBERED_DATE = (
    rf"(?:(?P<year>{_YEAR})[年년] ?)?(?P<month>{{count}})[月월]份?(?: ?(?P<day>\d\d?)[日号號일])?"
    rf"|(?P<year>{_YEAR})[年년]"
)


def in_english(text: str) -> str:
    """The text in lower case, with the time phrases of other languages replaced."""
    text = _plain(text)
    words = set(_WORD.findall(text))
    has_figures = bool(_HAS_FIGURES.search(text))
    for language in _languages():
        if words & language.time_words or (has_figures and words & language.linking_words):
            text = language.translate(text, words)
    return text


@cache
def _languages() -> list["_Language"]:
    additions = tomllib.loads(files(__package__).joinpath("time_phrases.toml").read_text("utf-8"))
    return [_Language(code, table) for code, table in additions.items()]


class _Language:
    """One language's time phrases. A text with none of its `time_words` is not searched."""

    def __init__(self, code: str, additions: Mapping[str, Any]) -> None:
        locales = [Locale.parse(name) for name in additions.get("locales", code).split("|")]
        self._is_spaced = code not in _UNSPACED
        self._phrases = {
            _as_typed(phrase): english
            for phrase, english in (
                *(pair for locale in locales for pair in _cldr_phrases(locale)),
                *_inverted(additions.get("phrases", {})).items(),
                *_inverted({"": additions.get("no_time", "")}).items(),
            )
        }
        self._numbers = _inverted(dict(enumerate(additions["numbers"].split(), 1)))
        self._preceding = _inverted(additions.get("preceding", {}))
        self._following = _inverted(additions.get("following", {}))
        self._shared = {k: set(v.split("|")) for k, v in additions.get("shared", {}).items()}
        forms = [locales[0].months[use]["wide"].values() for use in ("format", "stand-alone")]
        forms.append(additions.get("months", "").split())
        self._months = {_plain(n): m for form in forms for n, m in zip(form, MONTHS, strict=False)}
        self.time_words = _longest_words([*self._phrases, *self._months])
        self.linking_words = _longest_words([*self._preceding, *self._following])
        if not self._is_spaced:
            self.linking_words |= {"年", "년"}

    def translate(self, text: str, words: set[str]) -> str:
        return self._pattern.sub(lambda match: self._english(match, words) or match[0], text)

    @cached_property
    def _pattern(self) -> regex.Pattern[str]:
        count = rf"\d{{1,3}}|{_any_of(self._numbers)}"
        phrases = _any_of(self._phrases).replace(regex.escape("{0}"), f"(?P<count>{count})")
        if self._is_spaced:
            date = _NAMED_DATE.format(months=_any_of(self._months))
            start, gap, end = r"(?<![\w./-])", " ", r"(?![\w]|[./-]\d)"
        else:
            date = _NUMBERED_DATE.format(count=count)
            start, gap, end = r"(?<![\d\p{Hangul}])", " ?", ""
        return regex.compile(
            rf"{start}(?:(?P<preceding>{_any_of(self._preceding)}){gap})?"
            rf"(?:(?P<phrase>{phrases})|(?P<figures>{_FIGURES})|{date})"
            rf"(?: ?(?P<following>{_any_of(self._following)}))?{end}"
        )

    def _english(self, match: regex.Match[str], words: set[str]) -> str:
        """A match in English, or "" if it is no time."""
        link = self._following.get(match["following"]) or self._preceding.get(match["preceding"])
        if phrase := match["phrase"]:
            is_ours = phrase not in self._shared or words & self._shared[phrase]
            time = self._phrase(phrase, match["count"]) if is_ours else ""
        else:
            parts = (match["figures"], match["day"], self._month(match["month"]), match["year"])
            time = " ".join(filter(None, parts))
            if " " not in time and not match["figures"]:  # a month or a year, alone
                is_article = match["preceding"] == "a" and match["year"]  # "a 2024 byte key"
                if self._is_spaced and (not link or is_article):
                    return ""
                link = link or "in"
        english = f"{link} {time}" if link and time else time
        return english if self._is_spaced or not english else f" {english} "

    def _phrase(self, phrase: str, count: str | None) -> str:
        if not count:
            return self._phrases[phrase]
        keys = (f"{phrase[:at]}{{0}}{phrase[at + len(count) :]}" for at in range(len(phrase)))
        english = next(self._phrases[key] for key in keys if key in self._phrases)
        return english.format(self._numbers.get(count, count))

    def _month(self, name: str | None) -> str | None:
        if not name or self._is_spaced:
            return self._months.get(name or "")
        number = self._numbers.get(name) or int(name)
        return MONTHS[number - 1] if 1 <= number <= len(MONTHS) else None


def _as_typed(phrase: str) -> str:
    """The phrase without the spaces that the CLDR has among Chinese and Japanese characters."""
    return _plain(phrase.replace(" ", "") if regex.search(r"\p{Han}", phrase) else phrase)


def _cldr_phrases(locale: Locale) -> Iterator[tuple[str, str]]:
    """Each phrase such as "last week" or "{0} days ago", with its English."""
    names = {("day", step): english for step, english in _NEAR_DAYS.items()}
    for unit in ("week", "month", "year"):
        names |= {(unit, step): f"{word} {unit}" for step, word in _STEPS.items()}
    names |= {(weekday[:3], -1): f"last {weekday}" for weekday in WEEKDAYS}
    for (field, step), english in names.items():
        if phrase := get_relative_name(field, step, locale=locale):
            yield phrase, english
    for (unit, days), count in product(_DAYS_IN.items(), _PLURAL_FORMS):
        said = format_timedelta(
            timedelta(-count * days), unit, threshold=inf, add_direction=True, locale=locale
        )
        phrase = said.replace(str(count), "{0}")
        yield phrase, f"{count if phrase == said else '{0}'} {unit}s ago"


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def _inverted(table: Mapping[Any, str]) -> dict[str, Any]:
    """From each of the alternatives in a value to its key. "_" stands for a space."""
    return {
        _plain(each).replace("_", " "): key
        for key, value in table.items()
        for each in value.split("|")
        if each
    }


def _any_of(phrases: Iterable[str]) -> str:
    return "|".join(map(regex.escape, sorted(phrases, key=len, reverse=True))) or "(?!)"


def _longest_words(phrases: Iterable[str]) -> set[str]:
    return {max(_WORD.findall(phrase), key=len) for phrase in phrases}
