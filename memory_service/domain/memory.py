"""A memory, which is one chat turn or one note, before and after it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

from memory_service.domain.times import local_time

NoteKind = Literal["semantic", "episodic", "procedural"]
Kind = Literal["message", NoteKind]
# Scratchpad blocks, summaries and titles are stored as memories, so that they expire and are erased
# like any other. Their ids hold a "/", so no memory route can name one.
StoredKind = Literal[Kind, "scratchpad", "summary", "title"]
Origin = Literal["api", "chat", "import", "tool", "reviewer"]
Role = Literal["system", "developer", "user", "assistant", "tool"]

KINDS: tuple[Kind, ...] = get_args(Kind)
NOTE_KINDS: tuple[NoteKind, ...] = get_args(NoteKind)


class Span(NamedTuple):
    """Characters `start` up to `end` of a text."""

    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]

    def moved(self, by: int) -> "Span":
        return Span(self.start + by, self.end + by)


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
    `original` is the message as it was sent, if that is to be kept. `created_at` carries its
    writer's offset, if it has one.
    `sources` are the ids of the memories that a model wrote it from: erasing one erases it too.
    The fields from `seq` on are only given by an import, to put a memory back as it was.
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
    metadata: Mapping[str, Any] = field(default_factory=dict)
    created_at: datetime | None = None
    expires_at: datetime | None = None
    origin: Origin = "api"
    follows: str | None = None
    attachments: tuple[str, ...] = ()
    original: Mapping[str, Any] | None = None
    sources: tuple[str, ...] = ()
    oldest_source_at: datetime | None = None
    seq: int | None = None
    superseded: bool = False
    updated_at: datetime | None = None
    fingerprint: int | None = None
    content_hash: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    """A stored memory. Rows are immutable: an edit stores a new one under a new `pk`.

    A `pk` is never reused, so whatever was derived from one is valid for as long as it exists.
    `seq` is a message's place in its session, from 1; erasing leaves gaps. `follows` is the id of
    the turn before it, where that place does not show it, and is also shown in `metadata`.

    `created_at` is when it was said, in UTC, and `updated_at` is when it was stored or last edited.
    `utc_offset` is its writer's, in minutes, and `timezone` is its space's. `original` is loaded
    only by the reads that ask for it.

    A search loads only a piece of a long text. Spans then count from the start of that piece, and
    `unread_before` and `unread_after` are the numbers of characters around it.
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
    origin: Origin = "api"
    follows: str | None = None
    updated_at: datetime | None = None
    utc_offset: int | None = None
    timezone: str | None = None
    oldest_source_at: datetime | None = None
    original: Mapping[str, Any] | None = None
    unread_before: int = 0
    unread_after: int = 0

    @property
    def size(self) -> int:
        """The number of characters in its whole text."""
        return self.unread_before + len(self.text) + self.unread_after

    @property
    def local_time(self) -> datetime:
        """When it was said, by the clock of whoever said it."""
        return local_time(self.created_at, self.utc_offset, self.timezone)

    @property
    def all_parts(self) -> tuple[Part, ...]:
        """Its parts or, if it is prose alone, one that is its whole text."""
        return self.parts or (Part("text", Span(0, len(self.text))),)

    @property
    def recallable(self) -> bool:
        """Whether a search may find it."""
        hidden = self.kind in ("summary", "title") or self.role in ("system", "developer")
        return not (hidden or self.superseded)


def own_metadata(memory: Draft | Memory) -> Mapping[str, Any]:
    """The metadata without the `follows` that the service shows in it."""
    if memory.follows is None:
        return memory.metadata
    return {name: value for name, value in memory.metadata.items() if name != "follows"}


def shown_metadata(metadata: Mapping[str, Any], follows: str | None) -> Mapping[str, Any]:
    """The metadata as callers see it and filter by it, with a chat turn's `follows`."""
    return metadata if follows is None else {**metadata, "follows": follows}
