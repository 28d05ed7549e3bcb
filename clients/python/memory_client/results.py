"""The values that the client takes and returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self, TypedDict

Json = dict[str, Any]
Effort = Literal["fast", "thorough"]
Mode = Literal["search", "prompt"]
NoteKind = Literal["semantic", "episodic", "procedural"]
Kind = Literal["message", NoteKind]
Origin = Literal["api", "chat", "import", "tool", "reviewer"]
Role = Literal["system", "developer", "user", "assistant", "tool"]
_Value = str | int | float | bool


class Filter(TypedDict, total=False):
    """Conditions that a memory must all meet. `since` and `until` are inclusive.

    `q` is a string in the text, in any case. A key of `metadata`, such as "trip.city", takes a
    value, a list of which any will do, or a range such as `{"gt": 1, "lte": 9}`.
    """

    session: str
    exclude_session: str
    agent: str
    kinds: Sequence[Kind]
    roles: Sequence[Role]
    memory: str
    since: datetime | str
    until: datetime | str
    metadata: Mapping[str, _Value | Sequence[_Value] | Mapping[str, float | datetime | str]]
    q: str


@dataclass(frozen=True)
class _Result:
    @classmethod
    def _read(cls, data: Json) -> Self:
        """Build the result from JSON, ignoring fields that a newer service adds."""
        names = (known.name for known in fields(cls))
        return cls(**{name: _value(name, data[name]) for name in names if name in data})


@dataclass(frozen=True, kw_only=True)
class Written(_Result):
    """The result of a write. `added` leaves out what the space already had, or had deleted."""

    ids: list[str]
    added: int
    redacted: int


@dataclass(frozen=True, kw_only=True)
class Imported(_Result):
    """The counts from one call of `import_records`."""

    imported: int
    skipped: int
    redacted: int
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Memory(_Result):
    """A stored message or note. Only `messages(format="original")` fills the last two fields."""

    id: str
    kind: Kind
    text: str
    created_at: datetime
    session: str | None = None
    role: Role | None = None
    name: str | None = None
    agent: str | None = None
    key: str | None = None
    metadata: Json = field(default_factory=dict)
    expires_at: datetime | None = None
    superseded: bool = False
    updated_at: datetime | None = None
    origin: Origin | None = None
    message: Json | None = None
    more_messages: list[Json] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Snippet(_Result):
    """One memory that was recalled.

    `text`, `name` and `metadata` come only with `raw`, and `explain` only with `explain`.
    """

    id: str
    space: str
    kind: str
    created_at: datetime
    score: float
    session: str | None = None
    role: Role | None = None
    text: str | None = None
    name: str | None = None
    metadata: Json | None = None
    explain: dict[str, float] | None = None


@dataclass(frozen=True, kw_only=True)
class Recall(_Result):
    """The result of a recall.

    `context` is ready for a prompt, and `snippets` lists what it quotes, best first.
    """

    context: str
    tokens: int
    snippets: list[Snippet]
    pending: int
    degraded: list[str]


@dataclass(frozen=True, kw_only=True)
class Context(_Result):
    """The whole prompt for a session's next turn.

    `messages`, and for Anthropic `system`, go to the provider's SDK as they are.
    """

    messages: list[Any]
    snippets: list[Snippet]
    dropped: int
    degraded: list[str]
    tokens: dict[str, int]
    system: str | None = None


@dataclass(frozen=True, kw_only=True)
class Status(_Result):
    """A space's counts, queue and settings."""

    memories: int
    sessions: int
    pending: int
    failed: int
    errors: list[str] = field(default_factory=list)
    retention_days: float | None = None
    reviewer: bool = False
    profile: bool = True
    timezone: str | None = None


@dataclass(frozen=True, kw_only=True)
class Session(_Result):
    """A session's id, size and span of time."""

    id: str
    messages: int
    first_at: datetime
    last_at: datetime
    title: str | None = None


@dataclass(frozen=True, kw_only=True)
class Preference(_Result):
    """A line of the profile. `memory` is the id of the turn that said it."""

    id: str
    topic: str
    text: str
    memory: str
    created_at: datetime
    speaker: str | None = None


@dataclass(frozen=True, kw_only=True)
class Block(_Result):
    """A block of the scratchpad. Give `etag` as `if_match` to change only this version."""

    name: str
    text: str
    etag: str
    updated_at: datetime
    session: str | None = None
    redacted: int = 0


@dataclass(frozen=True, kw_only=True)
class Match(_Result):
    """One line of a long text that holds what `grep` asked for."""

    offset: int
    line: int
    text: str


@dataclass(frozen=True, kw_only=True)
class Excerpt(_Result):
    """Part of a long text. `context` is the same, fenced; `next` is the offset to go on from."""

    id: str
    size: int
    offset: int
    text: str
    next: int | None
    context: str
    matches: list[Match] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Kept(_Result):
    """A scratchpad block or a session's title that holds the words, and is not erased."""

    type: Literal["scratchpad", "title"]
    session: str | None = None
    name: str | None = None


@dataclass(frozen=True, kw_only=True)
class Forgotten(_Result):
    """The memories that were erased, or would be. `bytes_gone` says that `wait` saw them go."""

    count: int
    ids: list[str]
    kept: list[Kept] = field(default_factory=list)
    bytes_gone: bool = False


_LISTS: dict[str, type[_Result]] = {"snippets": Snippet, "matches": Match, "kept": Kept}


def _value(name: str, value: Any) -> Any:
    if name in _LISTS:
        return [_LISTS[name]._read(item) for item in value or ()]
    if name.endswith("_at") and value is not None:
        return datetime.fromisoformat(value)
    return value
