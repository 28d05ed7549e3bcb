"""Deciding which of the notes that share a key is in force.

The note with the latest `created_at` supersedes the others, for good, even if it is later erased.
Three kinds of note cannot hide another:

- A fact or an event does not supersede a standing rule.
- A blank note supersedes nothing.
- A note that is dated in the future supersedes only others of its kind, and yields to the next one
  written. So "Lives in Graz", dated 2062 by mistake, neither hides today's note nor outlasts it.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import sqlalchemy as sa

from memory_service.domain.memory import NOTE_KINDS, Memory
from memory_service.domain.space import Space
from memory_service.store import jobs
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import one_of
from memory_service.store.memories import by_pks, in_batches
from memory_service.store.schema import memories
from memory_service.store.visibility import LIVE, live_values

# A local time that was sent without its offset can be this far ahead and still mean now.
_AHEAD = timedelta(days=1)

_m = memories.c
_IN_FORCE = sa.select(_m.pk, _m.kind, _m.created_at, _m.updated_at).where(
    LIVE,
    one_of(_m.kind, NOTE_KINDS),
    _m.key == sa.bindparam("key"),
    _m.superseded == sa.false(),
)


class _Note(NamedTuple):
    pk: int
    kind: str
    created_at: datetime
    updated_at: datetime

    @property
    def in_the_future(self) -> bool:
        return self.created_at > self.updated_at + _AHEAD

    def supersedes(self, other: "_Note") -> bool:
        if other.kind == "procedural" and self.kind != "procedural":
            return False
        if other.in_the_future:
            return self.pk > other.pk
        return not self.in_the_future and self.rank() > other.rank()

    def rank(self) -> tuple[datetime, int]:
        return min(self.created_at, self.updated_at), self.pk


def is_blank(text: str) -> bool:
    """Whether a text shows nothing: it has only spaces and invisible characters."""
    return not any(character.isprintable() and not character.isspace() for character in text)


def supersede(tx: Transaction, space: Space, new: Sequence[Memory]) -> None:
    """Settle each key that these memories, which were just stored, have brought a note for."""
    notes = [m for m in new if m.key and m.kind in NOTE_KINDS and not m.superseded]
    fresh = {note.pk for note in notes if not is_blank(note.text)}
    losers: list[int] = []
    for key in {note.key for note in notes if note.pk in fresh}:
        rows = tx.rows(_IN_FORCE, {"key": key, **live_values(space)})
        # The likely winner first, so that an import of many notes with one key stays quick.
        rivals = sorted((_Note(*row) for row in rows), key=_Note.rank, reverse=True)
        added, older = ([n for n in rivals if (n.pk in fresh) == side] for side in (True, False))
        # Older notes that stand side by side, such as a blank one and a fact, stay so.
        losers += [note.pk for note in older if any(each.supersedes(note) for each in added)]
        winners = added + _not_blank(tx, older, added)
        losers += [note.pk for note in added if any(each.supersedes(note) for each in winners)]
    for some in in_batches(losers):
        tx.run(memories.update().where(_m.pk.in_(some)).values(superseded=True))
    jobs.enqueue(tx, "remove", space.pk, losers)


def _not_blank(tx: Transaction, older: Sequence[_Note], new: Sequence[_Note]) -> list[_Note]:
    """Keep the older notes that would supersede a new one and have words. Mostly none is read."""
    strong = [note for note in older if any(map(note.supersedes, new))]
    loaded = by_pks(tx, [note.pk for note in strong]) if strong else {}
    return [note for note in strong if not is_blank(loaded[note.pk].text)]
