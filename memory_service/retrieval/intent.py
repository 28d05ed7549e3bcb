"""Understanding a query: its keywords, the days that it names, its vector and its kind."""

import re
from dataclasses import dataclass
from datetime import date

from memory_service.language.messages import MessageChances, blend_of
from memory_service.retrieval.query_vector import QueryVector
from memory_service.text.dates import Period, find_periods
from memory_service.text.keywords import query_terms

QUERY_CHARS = 4000  # the rest of a query is not read
_MAX_TERM_LISTS = 10
_MAX_PERIODS = 4
_RARE_KIND = 0.35  # the heads are slow to say yes to these kinds, and seldom wrong when they do
# A code, a version, a number or a path; but not a year, a day or a hyphenated word.
_IDENTIFIER = re.compile(r"(?!(?:19|20)\d\d$|\d+(?:st|nd|rd|th)$)(?=.{4}).*[\d_./]")


@dataclass(frozen=True, slots=True, kw_only=True)
class Intent:
    """What a search knows of its query.

    `groups` has a keyword in each; in a long query, several share one. `vector` is None if the
    embedder is down, and then every chance in `kind` is 0. `timezone` is that of the `periods`.
    """

    text: str
    groups: tuple[tuple[str, ...], ...]
    periods: tuple[Period, ...]
    timezone: str | None
    vector: QueryVector | None
    kind: MessageChances

    @property
    def identifying(self) -> list[bool]:
        """Which of the groups hold an identifier."""
        return [any(map(_IDENTIFIER.match, group)) for group in self.groups]

    @property
    def leans_back(self) -> bool:
        """Whether it needs the turns before it to be understood."""
        return self.kind.leans_back > _RARE_KIND

    @property
    def asks_for_requests(self) -> bool:
        """Whether it asks what the user had asked for, so that those requests must be quoted."""
        return self.kind.asks_request > _RARE_KIND

    @property
    def is_broad(self) -> bool:
        """Whether it asks about a whole subject, which several sessions may have taken up."""
        return self.kind.broad > _RARE_KIND and not self.kind.wants_every_fact

    @property
    def blend(self) -> tuple[float, float, float]:
        """How much it is a question, a task to tailor, and a long message. They add up to 1."""
        return blend_of(self.text, self.kind)

    @property
    def is_question(self) -> bool:
        """Whether it is mostly a short question."""
        return self.blend[0] > 0.5

    @property
    def is_task(self) -> bool:
        """Whether it is mostly a task to tailor."""
        return self.blend[1] > 0.5

    @property
    def wants_last_session(self) -> bool:
        return self.kind.last_time > _RARE_KIND and not self.periods


def read_intent(text: str, today: date, timezone: str | None, vector: QueryVector | None) -> Intent:
    """Read a query's keywords and dates. Phrases such as "last week" count from `today`."""
    terms = query_terms(text)
    count = min(len(terms), _MAX_TERM_LISTS)
    return Intent(
        text=text,
        groups=tuple(tuple(terms[first::count]) for first in range(count)),
        periods=tuple(find_periods(text, today)[:_MAX_PERIODS]),
        timezone=timezone,
        vector=vector,
        kind=vector.kind if vector else MessageChances(),
    )
