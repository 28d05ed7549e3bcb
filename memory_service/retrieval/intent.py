"""What a query asks for, read from its words alone."""

import re
from dataclasses import dataclass
from datetime import datetime

from memory_service.text.dates import Period, find_periods
from memory_service.text.keywords import query_terms

_QUERY_CHARS = 4000
_MAX_TERM_LISTS = 10
_MAX_PERIODS = 4

_WHEN = re.compile(
    r"\b(?:when|how long|ago|(?:what|which) (?:date|day|month|year|time)"
    r"|how many (?:days|weeks|months|years))\b"
)
_ASSISTANT = re.compile(
    r"\b(?:you|assistant)(?:'ve| have| had)? (?:\w+ly )?(?:\w+ed|said|told|gave|wrote|made|sent)\b"
    r"|\bdid (?:you|the assistant)\b|\b(?:previous|earlier|last) (?:chat|conversation)"
    r"|\bremind me (?:of )?(?:the|that|what the|which)\b"
    r"|\byour (?:\w+ )?(?:advice|answer|idea|recommendation|suggestion)"
)
_SELF = re.compile(r"\b(?:i|my|the user)\b")
_PAST = re.compile(r"\b(?:did|was|were|had|has|have \w+ed|used to|first|originally|before)\b")
_PRESENT = re.compile(r"\b(?:now|current(?:ly)?|these days|latest|still|recent(?:ly)?)\b")
_TASTE = re.compile(r"\b(?:favou?rite|like|love|enjoy|prefer|hobb|interest)")
# A code, a version, a number or a path; but not a year, a day or a hyphenated word.
_IDENTIFIER = re.compile(r"(?!(?:19|20)\d\d$|\d+(?:st|nd|rd|th)$)(?=.{4}).*[\d_./]")


@dataclass(frozen=True, slots=True)
class Intent:
    """`groups` has a term in each; in a long query, several share one. The flags know English."""

    text: str
    groups: tuple[tuple[str, ...], ...]
    periods: tuple[Period, ...]
    asks_when: bool
    asks_assistant: bool
    asks_self: bool
    asks_past: bool
    asks_present: bool
    asks_taste: bool

    @property
    def identifying(self) -> list[bool]:
        """Which of the groups hold an identifier."""
        return [any(map(_IDENTIFIER.match, group)) for group in self.groups]


def read_intent(query: str, now: datetime) -> Intent:
    query = query[:_QUERY_CHARS]
    terms = query_terms(query)
    count = min(len(terms), _MAX_TERM_LISTS)
    words = query.lower().replace("’", "'")
    return Intent(
        text=query,
        groups=tuple(tuple(terms[first::count]) for first in range(count)),
        periods=tuple(find_periods(query, now.date())[:_MAX_PERIODS]),
        asks_when=bool(_WHEN.search(words)),
        asks_assistant=bool(_ASSISTANT.search(words)),
        asks_self=bool(_SELF.search(words)),
        asks_past=bool(_PAST.search(words)),
        asks_present=bool(_PRESENT.search(words)),
        asks_taste=bool(_TASTE.search(words)),
    )
