"""Spaces and their sessions."""

from dataclasses import dataclass, field
from datetime import datetime

MAX_TITLE_CHARACTERS = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class Space:
    """A space as one operation sees it. Erasing a space and making it again gives a new `pk`.

    Memories that expire by `now`, or were created before `horizon`, are as good as erased.
    `secrets` key its hashes of text. The first keys new ones, and the rest came with imports.
    """

    pk: int
    name: str
    now: datetime
    horizon: datetime | None = None
    retention_days: float | None = None
    reviewer: bool = False
    profile: bool = True
    timezone: str | None = None
    secrets: tuple[str, ...] = field(default=(), repr=False)
    format_1_tombstones: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Session:
    """A conversation, with the number of its messages and the times of its first and last.

    `opening` is the start of the first thing that was said in it.
    """

    id: str
    messages: int
    first_at: datetime
    last_at: datetime
    title: str | None = None
    opening: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionFilter:
    """Which sessions to list. Every field that is set must hold.

    `words` are looked for in the id, title and opening, ignoring case. A turn must have been said
    from `since` to `until`, which are both inclusive.
    """

    words: str = ""
    since: datetime | None = None
    until: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """A session's rolling summary, which stands for its turns up to and including `through`."""

    text: str
    through: int
    created_at: datetime
