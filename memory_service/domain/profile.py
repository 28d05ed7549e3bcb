"""The profile: what a user has said, for good, about how they want to be answered."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from memory_service.domain.memory import Span

Topic = Literal["name", "language", "units", "length", "tone", "format"]

# A later preference replaces an earlier one on the same subtopic. Those on different subtopics,
# such as "no bullet points" and "no emojis", hold side by side.
SUBTOPICS: Mapping[str, Topic] = {
    "name": "name",
    "language": "language",
    "measures": "units",
    "temperature": "units",
    "time": "units",
    "currency": "units",
    "length": "length",
    "tone": "tone",
    "filler": "tone",
    "layout": "format",
    "markup": "format",
    "emoji": "format",
}


@dataclass(frozen=True, slots=True)
class Preference:
    """Where in a turn's text a standing preference is stated, and on what."""

    subtopic: str
    span: Span


@dataclass(frozen=True, slots=True, kw_only=True)
class ProfileLine:
    """A preference in its speaker's words. `memory` is the id of the turn that said it."""

    id: str
    subtopic: str
    text: str
    speaker: str | None
    memory: str
    created_at: datetime

    @property
    def topic(self) -> Topic:
        return SUBTOPICS[self.subtopic]
