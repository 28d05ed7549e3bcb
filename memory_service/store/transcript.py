"""What the context builder reads of a session. No read grows with the session or with a text."""

import json
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from memory_service.domain.memory import Part, Role, Span
from memory_service.domain.space import Space
from memory_service.store.bodies import parts_from_json
from memory_service.store.database import Transaction
from memory_service.store.schema import bodies, memories
from memory_service.store.visibility import SPOKEN, Condition, live, session_pk

_m = memories.c
_BATCH = 128
# A text up to this size comes with its row. A longer one is read when, and as far as, needed.
_INLINE = 4000
_COUNTED = 1000

_ROWS = sa.select(
    *(_m.pk, _m.id, _m.seq, _m.role, _m.name, _m.created_at, _m.utc_offset, _m.size),
    bodies.c.parts,
    sa.case((_m.size <= _INLINE, bodies.c.text)).label("text"),
).join_from(memories, bodies, bodies.c.pk == _m.pk)


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredTurn:
    """A stored message, whose `text` is None if it is long. It always has at least one part."""

    pk: int
    id: str
    seq: int
    role: Role
    name: str | None
    created_at: datetime
    utc_offset: int | None
    timezone: str | None
    size: int
    parts: tuple[Part, ...]
    text: str | None


@dataclass(frozen=True, slots=True)
class Transcript:
    """A session's turns, without its system and developer messages."""

    tx: Transaction
    space: Space
    session: str
    _starts: dict[int, str] = field(default_factory=dict)  # of long texts, as far as read

    def newest_first(self) -> Iterator[StoredTurn]:
        query = _ROWS.where(self._turns()).order_by(_m.seq.desc()).limit(_BATCH)
        rows = self.tx.rows(query)
        while rows:
            yield from (_outline(row, self.space) for row in rows)
            rows = self.tx.rows(query.where(_m.seq < rows[-1].seq)) if len(rows) == _BATCH else []

    def request(self, *, latest: bool) -> StoredTurn | None:
        """Read the user's latest turn, or their first."""
        chosen = self._turns() & (_m.role == "user") & (_m.size > 0)
        row = self.tx.row(
            _ROWS.where(chosen).order_by(_m.seq.desc() if latest else _m.seq).limit(1)
        )
        return None if row is None else _outline(row, self.space)

    def read(self, message: StoredTurn, span: Span) -> str:
        if message.text is not None:
            return span.of(message.text)
        driver = self.tx.connection.connection.driver_connection
        if isinstance(driver, sqlite3.Connection):
            # SQLite's substr() would first load the whole text.
            if len(self._starts.get(message.pk, "")) < min(span.end, message.size):
                with driver.blobopen(bodies.name, "text", message.pk, readonly=True) as blob:
                    self._starts[message.pk] = blob.read(4 * span.end).decode(errors="ignore")
            return span.of(self._starts.get(message.pk, ""))
        piece = sa.func.substr(bodies.c.text, span.start + 1, span.end - span.start)
        return self.tx.value(sa.select(piece).where(bodies.c.pk == message.pk)) or ""

    def last_before(self, seq: int) -> int | None:
        before = sa.select(_m.seq).where(self._turns(), _m.seq < seq)
        last: int | None = self.tx.value(before.order_by(_m.seq.desc()).limit(1))
        return last

    def count_through(self, seq: int) -> int:
        """Count the turns up to `seq`. Past the first thousand, erased turns count too."""
        oldest = sa.select(_m.seq).where(self._turns(), _m.seq <= seq).order_by(_m.seq)
        seqs = oldest.limit(_COUNTED).subquery()
        count, last = self.tx.row(sa.select(sa.func.count(), sa.func.max(seqs.c.seq)))
        return int(count if count < _COUNTED else count + seq - last)

    def first_seq(self, ids: Collection[str]) -> int | None:
        """The place in the session of the earliest of these messages."""
        found = sa.select(_m.seq, _m.session == session_pk(self.space, self.session))
        rows = self.tx.rows(found.where(live(self.space), _m.id.in_(ids)))
        return min((seq for seq, is_here in rows if is_here and seq), default=None)

    def _turns(self) -> Condition:
        in_session = _m.session == session_pk(self.space, self.session)
        return live(self.space) & in_session & SPOKEN


def _outline(row: Any, space: Space) -> StoredTurn:
    parts = parts_from_json(json.loads(row.parts)) or (Part("text", Span(0, row.size)),)
    return StoredTurn(**{**row._mapping, "parts": parts}, timezone=space.timezone)
