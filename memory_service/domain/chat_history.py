"""A client's history and the stored turns that it may repeat, as values without any text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Self

from memory_service.domain.memory import Draft
from memory_service.domain.turn_keys import turn_key

# Two conversations may well share an answer with fewer characters than this.
_DISTINCTIVE = 40


@dataclass(frozen=True, slots=True)
class SentTurn:
    """A turn of a client's history. Any turn but an answer is a request, even a tool's result.

    Its first key is the one that it is stored under. The others leave out what a stored turn may
    lack: images and files after an edit or in format 1, the speaker's name if it came by another
    route, and redaction if it was stored under other rules.
    """

    keys: tuple[str, ...]
    is_answer: bool
    is_user: bool
    is_distinctive: bool

    @classmethod
    def of(cls, redacted: Draft, raw: Draft | None = None) -> Self:
        """Only the redacted key is ever stored, so that no hash confirms a guess at a secret."""
        keys = dict.fromkeys(
            turn_key(draft, attachments, named=named)
            for draft in ((redacted, raw) if raw and raw.text != redacted.text else (redacted,))
            for attachments in dict.fromkeys((draft.attachments, ()))
            for named in ((True, False) if draft.name else (True,))
        )
        is_answer = redacted.role == "assistant"
        is_distinctive = not is_answer or len(redacted.text) >= _DISTINCTIVE
        return cls(tuple(keys), is_answer, redacted.role == "user", is_distinctive)


@dataclass(frozen=True, slots=True)
class History:
    """What one request sent. `retry` is the client's word that it has sent this before."""

    turns: Sequence[SentTurn]
    session: str | None = None
    retry: bool = False

    @property
    def past(self) -> int:
        """How many turns there are up to the last answer. The rest are the question."""
        answers = (n for n in reversed(range(len(self.turns))) if self.turns[n].is_answer)
        return next(answers, -1) + 1


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class KnownTurn:
    """A place in a session that holds a turn, or did.

    `keys` are those of the history that it has ever had, and `erased_keys` those of them that were
    erased or corrected. It is `unreadable` if format 1 erased its words and kept no hash here.
    """

    seq: int
    id: str | None = None
    follows: str | None = None
    is_answer: bool = True
    is_live: bool = False
    unreadable: bool = False
    keys: frozenset[str] = frozenset()
    erased_keys: frozenset[str] = frozenset()
    created_at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class KnownSession:
    """A session's turns in order: all from `whole_from` on, and before that those sent again.

    `name` is None if only tombstones are left. `resends` says that its client sends its history.
    Up to `repeated_seq`, its turns were all said twice, as by a second conversation.
    """

    name: str | None
    turns: Sequence[KnownTurn]
    last_seq: int = 0
    whole_from: int = 0
    resends: bool = False
    repeated_seq: int = 0


@dataclass(frozen=True, slots=True)
class Known:
    """What a space knows of a history: the sessions that may hold it, and two facts about keys.

    `seen` are the keys that some turn in the space has or had. `erased_in_format_1` counts the
    erased turns with each key whose tombstones, being of format 1, have no place.
    """

    sessions: Sequence[KnownSession] = ()
    seen: frozenset[str] = frozenset()
    erased_in_format_1: Mapping[str, int] = field(default_factory=dict)
