"""The lines of an export, format 1."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from memory_service.domain.memory import Draft, Kind, Memory, Part, Role
from memory_service.store.blocks import block_id

_Id = Annotated[str, Field(min_length=1, max_length=200)]
# Wider than the times that a write takes, yet safe to convert to UTC and to add a period to.
_Time = Annotated[
    AwareDatetime, Field(ge=datetime(1000, 1, 1, tzinfo=UTC), le=datetime(9500, 1, 1, tzinfo=UTC))
]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SpaceRecord(_Record):
    type: Literal["space"] = "space"
    format: Literal[1] = 1
    name: str
    retention_days: float | None = Field(None, gt=0, le=36_500)
    reviewer: bool = False


class _Stored(_Record):
    session: str | None = None
    agent: str | None = None
    text: str
    created_at: _Time
    expires_at: _Time | None = None
    sources: tuple[_Id, ...] = Field((), fail_fast=True)


class MemoryRecord(_Stored):
    type: Literal["memory"] = "memory"
    id: str
    kind: Kind
    seq: int | None = Field(None, ge=1, le=2**48)
    role: Role | None = None
    name: str | None = None
    key: str | None = None
    superseded: bool = False
    parts: tuple[Part, ...] = Field((), fail_fast=True)
    metadata: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        message = self.kind == "message"
        if (self.session is not None, self.role is not None) != (message, message):
            raise ValueError("a message needs a session and a role, and a note has neither")
        edges = [0, *(edge for part in self.parts for edge in part.span), len(self.text)]
        if edges != sorted(edges):
            raise ValueError("parts must lie in order within the text")
        return self

    def draft(self) -> Draft:
        return Draft(**{name: value for name, value in self if name != "type"})


class BlockRecord(_Stored):
    type: Literal["block"] = "block"
    name: str

    def draft(self) -> Draft:
        shared = {name: getattr(self, name) for name in _Stored.model_fields}
        identity = block_id(self.session, self.name)
        return Draft(kind="scratchpad", id=identity, key=self.name, **shared)


class TombstoneRecord(_Record):
    type: Literal["tombstone"] = "tombstone"
    id_hash: str = Field(pattern=r"^[0-9a-f]{32}$")


class EndRecord(_Record):
    """`records` counts the lines between the first and this one."""

    type: Literal["end"] = "end"
    records: int


Record = SpaceRecord | MemoryRecord | BlockRecord | TombstoneRecord | EndRecord
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="type")])


def record_of(memory: Memory, sources: tuple[str, ...]) -> MemoryRecord | BlockRecord:
    def copied(record: type[_Stored]) -> dict[str, Any]:
        names = record.model_fields.keys() - {"type", "sources"}
        return {name: getattr(memory, name) for name in names} | {"sources": sources}

    if memory.kind == "scratchpad":
        return BlockRecord(**copied(_Stored), name=str(memory.key))
    return MemoryRecord(**copied(MemoryRecord))
