"""The lines of an export. Format 2 only adds to format 1, so the same models read both."""

from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from memory_service.domain.memory import Draft, Kind, Origin, Part, Role
from memory_service.domain.times import as_utc, offset_of, with_offset
from memory_service.store import format_1
from memory_service.store.blocks import block_id
from memory_service.store.turn_tombstones import TurnTombstone

MOST_SECRETS = 100

_Id = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$")]
_Seq = Annotated[int, Field(ge=1, le=2**48)]
_Hex128 = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
# Many JSON readers would round a number of 64 bits.
_Hex64 = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
# Wider than the times that a write takes, yet safe to convert to UTC and to add a period to.
_Time = Annotated[
    AwareDatetime, Field(ge=datetime(1000, 1, 1, tzinfo=UTC), le=datetime(9500, 1, 1, tzinfo=UTC))
]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SpaceRecord(_Record):
    """The first line. The keyed hashes in the others mean nothing without its `secrets`."""

    type: Literal["space"] = "space"
    format: Literal[1, 2] = 2
    name: str
    retention_days: float | None = Field(None, gt=0, le=36_500)
    reviewer: bool = False
    profile: bool = True
    timezone: str | None = Field(None, max_length=100)
    secrets: tuple[_Hex128, ...] = Field((), max_length=MOST_SECRETS, fail_fast=True)
    format_1_tombstones: bool = False


class _Stored(_Record):
    """What memories and blocks share. One without an `origin` is read as format 1."""

    session: str | None = None
    agent: str | None = None
    text: str
    created_at: _Time
    utc_offset: int | None = Field(None, gt=-1440, lt=1440)
    updated_at: _Time | None = None
    expires_at: _Time | None = None
    origin: Origin | None = None
    sources: tuple[_Id, ...] = Field((), fail_fast=True)
    oldest_source_at: _Time | None = None

    def _draft(self, now: datetime, **own: Any) -> Draft:
        offset = self.utc_offset
        if offset is None and self.created_at.utcoffset():
            offset = offset_of(self.created_at)
        shared = ("session", "agent", "text", "expires_at", "sources", "oldest_source_at")
        draft = Draft(
            **{name: getattr(self, name) for name in shared},
            **own,
            created_at=with_offset(self.created_at, offset),
            updated_at=as_utc(self.updated_at or min(self.created_at, now)),
        )
        if self.origin is not None:
            return replace(draft, origin=self.origin)
        return replace(
            draft,
            origin=format_1.origin(draft, otherwise="import"),
            follows=format_1.follows(str(draft.id), draft.metadata),
            sources=() if format_1.was_reworded(draft) else draft.sources,
        )


class MemoryRecord(_Stored):
    """A turn or a note. It has the two hashes only where its text does not give them.

    No export has `unless`. An importer lists in it the ids under which the same memory may have
    been stored before, and the line is skipped if one of them is in use or was erased.
    """

    type: Literal["memory"] = "memory"
    id: str
    kind: Kind
    seq: _Seq | None = None
    role: Role | None = None
    name: str | None = None
    key: str | None = None
    superseded: bool = False
    parts: tuple[Part, ...] = Field((), fail_fast=True)
    metadata: dict[str, Any] = Field(default_factory=dict)
    follows: _Id | None = None
    original: dict[str, Any] | None = None
    fingerprint: _Hex64 | None = None
    content_hash: _Hex64 | None = None
    unless: tuple[_Id, ...] = Field((), max_length=10, exclude=True)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        message = self.kind == "message"
        if (self.session is not None, self.role is not None) != (message, message):
            raise ValueError("a message needs a session and a role, and a note has neither")
        if not message and (self.follows or self.original or self.content_hash):
            raise ValueError("only a message has follows, original or content_hash")
        edges = [0, *(edge for part in self.parts for edge in part.span), len(self.text)]
        if edges != sorted(edges):
            raise ValueError("parts must lie in order within the text")
        return self

    def draft(self, now: datetime) -> Draft:
        own = {name: getattr(self, name) for name in _MEMORY_FIELDS}
        hashes = {name: _from_hex(text) for name in _HASHES if (text := getattr(self, name))}
        return self._draft(now, **own, **hashes)


_HASHES = ("fingerprint", "content_hash")
_MEMORY_FIELDS = MemoryRecord.model_fields.keys() - {
    *_Stored.model_fields,
    *_HASHES,
    "type",
    "unless",
}


class BlockRecord(_Stored):
    type: Literal["block"] = "block"
    name: str

    def draft(self, now: datetime) -> Draft:
        block = block_id(self.session, self.name)
        return self._draft(now, kind="scratchpad", id=block, key=self.name)


class SessionRecord(_Record):
    """What a session's turns, which come before it, do not tell."""

    type: Literal["session"] = "session"
    id: _Id
    title: str | None = None
    last_seq: int = Field(0, ge=0, le=2**48)
    reviewed_seq: int = Field(0, ge=0, le=2**48)
    resends: bool = False


class TombstoneRecord(_Record):
    """An erased id. In format 1 its hash is not `keyed`."""

    type: Literal["tombstone"] = "tombstone"
    id_hash: _Hex128
    keyed: bool = False


class TurnTombstoneRecord(_Record):
    type: Literal["turn_tombstone"] = "turn_tombstone"
    session_hash: _Hex64
    seq: _Seq
    content_hash: _Hex64
    id: _Id | None = None
    follows: _Id | None = None
    is_answer: bool
    created_at: _Time

    @classmethod
    def of(cls, tombstone: TurnTombstone) -> Self:
        hashes = {name: _to_hex(getattr(tombstone, name)) for name in _PLACE_HASHES}
        return cls(**asdict(tombstone) | hashes)

    def tombstone(self) -> TurnTombstone:
        fields = self.model_dump(exclude={"type"})
        fields.update({name: _from_hex(fields[name]) for name in _PLACE_HASHES})
        return TurnTombstone(**fields)


_PLACE_HASHES = ("session_hash", "content_hash")


class EndRecord(_Record):
    """`records` counts the lines between the first and this one."""

    type: Literal["end"] = "end"
    records: int


Record = (
    SpaceRecord
    | MemoryRecord
    | BlockRecord
    | SessionRecord
    | TombstoneRecord
    | TurnTombstoneRecord
    | EndRecord
)
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])


def record_of(draft: Draft) -> MemoryRecord | BlockRecord:
    """Make the line for a stored memory or block, from the draft that would store it again."""
    shared = {name: getattr(draft, name) for name in _Stored.model_fields.keys() - {"utc_offset"}}
    said_at = shared["created_at"]
    shared |= {"created_at": as_utc(said_at), "utc_offset": offset_of(said_at)}
    if draft.kind == "scratchpad":
        return BlockRecord(**shared, name=str(draft.key))
    own = {name: getattr(draft, name) for name in _MEMORY_FIELDS}
    own |= {name: _to_hex(number) for name in _HASHES if (number := getattr(draft, name))}
    return MemoryRecord(**shared, **own)


def _to_hex(number: int) -> str:
    return number.to_bytes(8, signed=True).hex()


def _from_hex(text: str) -> int:
    return int.from_bytes(bytes.fromhex(text), signed=True)
