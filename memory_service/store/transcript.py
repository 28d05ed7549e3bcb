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
from memory_service.store.list_parameters import strings
from memory_service.store.schema import bodies, memories
from memory_service.store.visibility import IN_SESSION, LIVE, SPOKEN, live_values

_m = memories.c
_BATCH = 128
# A text up to this size comes with its row. A longer one is read when, and as far as, needed.
_INLINE = 4000
_COUNTED = 1000
_PAST_THE_END = 2**63 - 1

_ROWS = sa.select(
    *(_m.pk, _m.id, _m.seq, _m.role, _m.name, _m.created_at, _m.utc_offset, _m.size),
    bodies.c.parts,
    sa.case((_m.size <= _INLINE, bodies.c.text)).label("text"),
).join_from(memories, bodies, bodies.c.pk == _m.pk)
_TURNS = LIVE & IN_SESSION & SPOKEN
_BEFORE = _m.seq < sa.bindparam("before")
_NEWEST = _ROWS.where(_TURNS, _BEFORE).order_by(_m.seq.desc()).limit(_BATCH)
_REQUEST = _ROWS.where(_TURNS, _m.role == "user", _m.size > 0).limit(1)
_FIRST_REQUEST, _LATEST_REQUEST = _REQUEST.order_by(_m.seq), _REQUEST.order_by(_m.seq.desc())
_LAST_BEFORE = sa.select(_m.seq).where(_TURNS, _BEFORE).order_by(_m.seq.desc()).limit(1)
_OLDEST = sa.select(_m.seq).where(_TURNS, _BEFORE).order_by(_m.seq).limit(_COUNTED).subquery()
_COUNT = sa.select(sa.func.count(), sa.func.max(_OLDEST.c.seq))
_PLACES = sa.select(_m.seq, IN_SESSION).where(LIVE, _m.id.in_(strings("ids")))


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
        before = _PAST_THE_END
        while rows := self.tx.rows(_NEWEST, self._values(before=before)):
            yield from (_outline(row, self.space) for row in rows)
            if len(rows) < _BATCH:
                return
            before = rows[-1].seq

    def request(self, *, latest: bool) -> StoredTurn | None:
        """Read the user's latest turn, or their first."""
        row = self.tx.row(_LATEST_REQUEST if latest else _FIRST_REQUEST, self._values())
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
        last: int | None = self.tx.value(_LAST_BEFORE, self._values(before=seq))
        return last

    def count_through(self, seq: int) -> int:
        """Count the turns up to `seq`. Past the first thousand, erased turns count too."""
        count, last = self.tx.row(_COUNT, self._values(before=seq + 1))
        return int(count if count < _COUNTED else count + seq - last)

    def first_seq(self, ids: Collection[str]) -> int | None:
        """The place in the session of the earliest of these messages."""
        rows = self.tx.rows(_PLACES, self._values(ids=list(ids)))
        return min((seq for seq, is_here in rows if is_here and seq), default=None)

    def _values(self, **more: object) -> dict[str, object]:
        return {**live_values(self.space), "session": self.session, **more}


def _outline(row: Any, space: Space) -> StoredTurn:
    parts = parts_from_json(json.loads(row.parts)) or (Part("text", Span(0, row.size)),)
    return StoredTurn(**{**row._mapping, "parts": parts}, timezone=space.timezone)
