"""A memory, which is one chat turn or one note, before and after it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

NoteKind = Literal["semantic", "episodic", "procedural"]
Kind = Literal["message", NoteKind]
# Scratchpad blocks and summaries are stored as memories, so that they expire and are erased like
# any other. Their ids hold a "/", so no memory route can name one.
StoredKind = Literal[Kind, "scratchpad", "summary"]
Role = Literal["system", "developer", "user", "assistant", "tool"]

KINDS: tuple[Kind, ...] = get_args(Kind)
NOTE_KINDS: tuple[NoteKind, ...] = get_args(NoteKind)


class Span(NamedTuple):
    """Characters `start` up to `end` of a text."""

    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


@dataclass(frozen=True, slots=True)
class Part:
    """A stretch of a message's text: prose, a tool call's JSON arguments, or a tool's result."""

    type: Literal["text", "tool_call", "tool_result"]
    span: Span
    call_id: str | None = None
    tool: str | None = None
    is_error: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    """A memory that is yet to be stored. `parts` is empty unless it has tool calls or results.

    `attachments` are digests of its images and files, which tell turns apart but are not stored.
    `sources` are the ids of the memories that a model wrote it from: erasing one erases it too.
    `seq` and `superseded` are only given by an import, to put an exported memory back as it was.
    """

    kind: StoredKind
    text: str
    id: str | None = None
    session: str | None = None
    role: Role | None = None
    name: str | None = None
    agent: str | None = None
    key: str | None = None
    parts: tuple[Part, ...] = ()
    attachments: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    created_at: datetime | None = None
    expires_at: datetime | None = None
    sources: tuple[str, ...] = ()
    seq: int | None = None
    superseded: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    """A stored memory. Rows are immutable: an edit stores a new one under a new `pk`.

    A `pk` is never reused, so whatever was derived from one is valid for as long as it exists.
    `seq` is a message's place in its session, from 1; erasing leaves gaps.
    """

    id: str
    kind: StoredKind
    text: str
    created_at: datetime
    space: str = ""
    pk: int = 0
    session: str | None = None
    seq: int | None = None
    role: Role | None = None
    name: str | None = None
    agent: str | None = None
    key: str | None = None
    parts: tuple[Part, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    expires_at: datetime | None = None
    superseded: bool = False

    @property
    def recallable(self) -> bool:
        """Whether a search may find it."""
        hidden = self.kind == "summary" or self.role in ("system", "developer")
        return not (hidden or self.superseded)
