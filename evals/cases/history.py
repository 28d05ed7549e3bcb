"""A history and its questions. One line of a JSON Lines file is one `History`."""

from collections import Counter
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from memory_service.domain.memory import Kind
from memory_service.domain.times import as_utc

Instant = Annotated[datetime, AfterValidator(as_utc)]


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


class Question(_Value):
    """`evidence` lists the turns that answer it. With none, the history cannot answer it."""

    question: str = Field(pattern=r"\S")
    time: Instant | None = None
    category: str = "uncategorised"
    evidence: tuple[str, ...]


class History(_Value):
    """`turns` are in the order in which they are stored."""

    id: str = Field(min_length=1)
    turns: tuple[Turn, ...] = Field(min_length=1)
    questions: tuple[Question, ...]

    def asked_at(self, question: Question) -> datetime:
        """A question with no time is asked when the history ends."""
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
