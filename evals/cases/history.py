"""A history and its questions. One line of a JSON Lines file is one `History`."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from memory_service.domain.memory import Kind, Memory
from memory_service.domain.times import as_utc


def _instant(value: object) -> datetime:
    """Parse an ISO 8601 time. A number is refused: it could be Unix seconds or a date."""
    if isinstance(value, datetime):
        return as_utc(value)
    with suppress(ValueError, OverflowError):
        if isinstance(value, str) and not value.isdecimal():
            return as_utc(datetime.fromisoformat(value.strip().upper()))
    raise ValueError("expected an ISO 8601 time such as 2024-03-01T09:00:00Z")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


Instant = Annotated[datetime, BeforeValidator(_instant)]


class _Value(BaseModel):
    # A misspelt optional field would silently change what is measured, so it is refused.
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Turn(_Value):
    """A chat turn or, if `kind` says so, a note. A note's `session` and `role` are not sent."""

    id: str = Field(min_length=1)
    session: str = ""
    time: Instant
    role: Literal["user", "assistant", "tool"] = "user"
    name: str | None = None
    text: str
    kind: Kind = "message"

    @property
    def spoken(self) -> str:
        """The text with its speaker's name, for systems that have no field for one."""
        return f"{self.name}: {self.text}" if self.name else self.text

    def as_memory(self) -> Memory:
        note = Memory(id=self.id, kind=self.kind, text=self.text, created_at=self.time)
        if self.kind != "message":
            return note
        return replace(note, session=self.session, role=self.role, name=self.name)


class Question(_Value):
    """A question about a history.

    `evidence` lists the turns that answer it. With none, the history cannot answer it.
    """

    question: Annotated[str, AfterValidator(_not_blank)]
    time: Instant | None = None
    category: str = "uncategorised"
    evidence: tuple[str, ...]


class History(_Value):
    """The turns of one space, in the order in which they are stored, and questions about them."""

    id: str = Field(min_length=1)
    turns: tuple[Turn, ...] = Field(min_length=1)
    questions: tuple[Question, ...]

    def asked_at(self, question: Question) -> datetime:
        """Return the question's time or, if it has none, the time of the last turn."""
        return question.time or max(turn.time for turn in self.turns)

    @model_validator(mode="after")
    def _ids_resolve(self) -> Self:
        ids = Counter(turn.id for turn in self.turns)
        if repeated := [id_ for id_, count in ids.items() if count > 1]:
            raise ValueError(f"two turns have the id {repeated[0]!r}")
        for place, question in enumerate(self.questions):
            if unknown := [id_ for id_ in question.evidence if id_ not in ids]:
                raise ValueError(f"questions[{place}].evidence: no turn has the id {unknown[0]!r}")
        return self
