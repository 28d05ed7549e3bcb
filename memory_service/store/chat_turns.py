"""Reading what a space knows of a client's history, whose turns come with no ids.

Turns and their tombstones are found by the keyed hash of their content. No read here loads a
text, and none grows with the space or with a session.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from memory_service.domain.chat_history import History, Known, KnownSession, KnownTurn
from memory_service.domain.space import Space
from memory_service.domain.turn_keys import format_1_id
from memory_service.store import identity
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import NUMBER, numbers
from memory_service.store.schema import memories, sessions, turn_tombstones
from memory_service.store.turn_tombstones import ANY_CONTENT, COLUMNS
from memory_service.store.visibility import LIVE, live_values, session_pk

_CLUES = 8  # the latest turns that vote for the sessions that hold them
_HOLDERS = 16  # the latest sessions that one turn votes for
_SESSIONS = 6  # the sessions that are read, of those with turns and of those with tombstones
_TRUNKS = 2  # how many times a branch is followed back into the session that it left
_EXTRA_TURNS = 50  # read from a session's end, beyond the length of the history
_FORMAT_1_COPIES = 1000  # the most tombstones of format 1 that are looked for, for one key

_m, _s, _t = memories.c, sessions.c, turn_tombstones.c
_space, _hash = (sa.bindparam(name, type_=sa.BigInteger) for name in ("space", "hash"))

_HELD, _ERASED = (
    numbers("hashes").where(
        sa.select(c.content_hash).where(c.space == _space, c.content_hash == NUMBER).exists()
    )
    for c in (_m, _t)
)
_HELD_IN = (
    sa.select(_m.session)
    .where(_m.space == _space, _m.content_hash == _hash)
    .distinct()
    .order_by(_m.session.desc())
    .limit(_HOLDERS)
)
_ERASED_FROM = (
    sa.select(_t.session_hash)
    .where(_t.space == _space, _t.content_hash == _hash)
    .order_by(_t.created_at.desc())
    .limit(_HOLDERS)
)

_TURNS = sa.select(
    *(_m.seq, _m.id, _m.follows, _m.content_hash, _m.created_at),
    (_m.role == "assistant").label("is_answer"),
    LIVE.label("is_live"),
).where(_m.session == sa.bindparam("session"))
_TOMBSTONES = COLUMNS.where(_t.space == _space, _t.session_hash.in_(numbers("session_hashes")))
_LAST_TOMBSTONE = sa.select(sa.func.max(_t.seq)).where(_t.space == _space, _t.session_hash == _hash)
# The tombstone of a corrected turn has no id: the turn has it, or else its last tombstone does.
_later = turn_tombstones.alias("later").c
_ID_IN_ITS_PLACE = sa.func.coalesce(
    _t.id,
    sa.select(sa.func.max(_later.id))
    .where(_later.space == _space, _later.session_hash == _t.session_hash, _later.seq == _t.seq)
    .scalar_subquery(),
    sa.select(_m.id)
    .where(_m.session == sa.bindparam("session"), _m.seq == _t.seq)
    .scalar_subquery(),
    sa.bindparam("question"),
)
_ANSWERS = sa.union_all(
    *(
        sa.select(c.content_hash, its_id, session, c.seq).where(c.space == _space, after)
        for c, its_id, session, in_session in (
            (_m, _m.id, _m.session, _m.session == sa.bindparam("session")),
            (_t, _ID_IN_ITS_PLACE, sa.null(), _t.session_hash.in_(numbers("session_hashes"))),
        )
        for after in (
            c.follows == sa.bindparam("question"),
            in_session & (c.seq == sa.bindparam("next")) & c.follows.is_(None),
        )
    )
)


def _ending_and_older(
    rows: sa.Select[*tuple[Any, ...]], table: sa.Table
) -> tuple[sa.Executable, ...]:
    """Build the reads of a session's end, and of the turns before it that were sent again."""
    start = sa.bindparam("start", type_=sa.BigInteger)
    seq = table.c.seq + 0  # which no index has, so the planner takes that of the hashes
    resent = rows.where(table.c.space == _space, table.c.content_hash.in_(numbers("hashes")))
    older = resent.where(seq < start).order_by(seq.desc()).limit(sa.bindparam("most"))
    return rows.where(table.c.seq >= start), older


_READ_TURNS = _ending_and_older(_TURNS, memories)
_READ_TOMBSTONES = _ending_and_older(_TOMBSTONES, turn_tombstones)


def read(tx: Transaction, space: Space, history: History) -> Known:
    """Read the named session, or the likeliest ones, and any that had its turns erased."""
    keys = {
        content_hash: key
        for turn in reversed(history.turns)
        for key in turn.keys
        for content_hash in identity.under_each_secret(space, key)
    }
    reader = _Reader(tx, space, keys, len(history.turns) + _EXTRA_TURNS)
    erased = reader.found(_ERASED)
    erased_from = reader.vote(_ERASED_FROM, erased)
    chosen: sa.ColumnElement[bool] = sa.false()
    if history.session:
        chosen = _s.pk == session_pk(space, history.session)
        own = identity.under_each_secret(space, history.session)
        erased_from = [each for each in erased_from if each not in own and history.past]
    held = reader.found(_HELD) if erased_from or not history.session else []
    voted = reader.vote(_HELD_IN, held)
    known = reader.sessions(chosen | _s.pk.in_(voted), erased_from, history.session)
    for _ in range(0 if history.session else _TRUNKS):
        known += reader.trunks(known)
    seen = frozenset(keys[each] for each in (*held, *erased))
    return Known(known, seen, _erased_in_format_1(tx, space, history))


@dataclass(frozen=True, slots=True)
class Place:
    """Where a turn stands. `session` is a `pk`, or None for a tombstone."""

    id: str
    session: int | None
    seq: int


def place_of(tx: Transaction, space: Space, memory_id: str) -> Place | None:
    """Find a turn by its id, unless it has been erased or has expired."""
    query = sa.select(_m.id, _m.session, _m.seq).where(LIVE, _m.id == memory_id)
    row = tx.row(query, live_values(space))
    return None if row is None else Place(*row)


def same_answer(
    tx: Transaction, space: Space, question: Place, keys: Iterable[str]
) -> Place | None:
    """Find an answer with one of these keys that a question has already, or once had."""
    hashes = [each for key in keys for each in identity.under_each_secret(space, key)]
    name = tx.value(sa.select(_s.name).where(_s.pk == question.session))
    places = {"question": question.id, "session": question.session, "next": question.seq + 1}
    in_session = {"space": space.pk, "session_hashes": identity.under_each_secret(space, name)}
    answers = tx.tuples(_ANSWERS, places | in_session)
    return next((Place(*place) for its_hash, *place in answers if its_hash in hashes), None)


def note_resending(tx: Transaction, space: Space, session: str) -> None:
    """Record that a session's client sends its history."""
    tx.run(sessions.update().where(_s.pk == session_pk(space, session)).values(resends=True))


def note_repeat(tx: Transaction, session: int, seq: int) -> None:
    """Record that a session's turns up to `seq` have all been said a second time."""
    tx.run(
        sessions.update().where(_s.pk == session, _s.repeated_seq < seq).values(repeated_seq=seq)
    )


class _Reader:
    """Reads sessions for one history, each once. `keys` are its turns' by their keyed hashes."""

    def __init__(self, tx: Transaction, space: Space, keys: Mapping[int, str], span: int) -> None:
        self._tx, self._space, self._keys, self._span = tx, space, keys, span
        self._values = {**live_values(space), "hashes": list(keys), "most": 2 * span}
        self._session_hashes_read: set[int] = set()

    def found(self, query: sa.Executable) -> list[int]:
        """List the history's hashes that a table has, the latest turn's first."""
        present = {each for (each,) in self._tx.tuples(query, self._values)}
        return [each for each in self._keys if each in present]

    def vote(self, holders: sa.Executable, hashes: Sequence[int]) -> list[int]:
        """Choose the sessions that hold the latest turns. Rarer words count for more."""
        votes: Counter[int] = Counter()
        for content_hash in hashes[:_CLUES]:
            rows = self._tx.tuples(holders, {"space": self._space.pk, "hash": content_hash})
            votes.update({session: 1_000_000 // len(rows) for (session,) in rows})
        return [session for session, _ in votes.most_common(_SESSIONS)]

    def sessions(
        self, chosen: sa.ColumnElement[bool], erased: Collection[int], name: str | None = None
    ) -> list[KnownSession]:
        """Read the `chosen` sessions, that of `name` even if it is gone, and the `erased` ones."""
        rows = self._tx.rows(sessions.select().where(chosen))
        named = {**({name: None} if name else {}), **{row.name: row for row in rows}}
        wanted = [(n, identity.under_each_secret(self._space, n), row) for n, row in named.items()]
        known = []
        for its_name, hashes, row in (*wanted, *((None, [each], None) for each in erased)):
            if self._session_hashes_read.isdisjoint(hashes):
                self._session_hashes_read.update(hashes)
                known.append(self._session(its_name, hashes, row))
        return known

    def trunks(self, known: Sequence[KnownSession]) -> list[KnownSession]:
        """Read the sessions that hold what the history's turns in these ones follow."""
        turns = [turn for session in known for turn in session.turns]
        ids = {turn.follows for turn in turns if turn.keys} - {None, *(turn.id for turn in turns)}
        if not ids:
            return []
        held = sa.select(_m.session).where(_m.space == self._space.pk, _m.id.in_(ids))
        erased = sa.select(_t.session_hash).where(_t.space == self._space.pk, _t.id.in_(ids))
        return self.sessions(_s.pk.in_(held), self._tx.values(erased))

    def _session(self, name: str | None, hashes: list[int], row: Any) -> KnownSession:
        if row is not None:
            last_seq = row.last_seq
        else:
            ends = (self._tx.value(_LAST_TOMBSTONE, self._values | {"hash": h}) for h in hashes)
            last_seq = max(end or 0 for end in ends)
        start = max(last_seq - self._span, 0) + 1
        values = self._values | {
            "start": start,
            "session_hashes": hashes,
            "session": row and row.pk,
        }
        reads = 2 if start > 1 else 1
        live = {t.seq: t for q in _READ_TURNS[:reads] if row for t in self._tx.rows(q, values)}
        erased = defaultdict(list)
        for tombstone in (t for q in _READ_TOMBSTONES[:reads] for t in self._tx.rows(q, values)):
            erased[tombstone.seq].append(tombstone)
        turns = [
            self._turn(seq, live.get(seq), erased.get(seq, []))
            for seq in sorted({*live, *erased, *range(start, last_seq + 1)})
            if seq not in live or live[seq].content_hash is not None  # a system prompt has none
        ]
        state = {"resends": row.resends, "repeated_seq": row.repeated_seq} if row else {}
        return KnownSession(name=name, turns=turns, last_seq=last_seq, whole_from=start, **state)

    def _turn(self, seq: int, row: Any, tombstones: Sequence[Any]) -> KnownTurn:
        latest = row or max(tombstones, key=lambda each: each.id is not None, default=None)
        if latest is None:
            return KnownTurn(seq=seq, unreadable=True)
        is_live = bool(row and row.is_live)
        hashes = {each.content_hash for each in (latest, *tombstones)}
        keys = frozenset(self._keys[each] for each in hashes if each in self._keys)
        return KnownTurn(
            seq=seq,
            id=latest.id,
            follows=latest.follows,
            is_answer=bool(latest.is_answer),
            is_live=is_live,
            unreadable=ANY_CONTENT in hashes,
            keys=keys,
            erased_keys=keys - {self._keys.get(row.content_hash)} if is_live else keys,
            created_at=latest.created_at,
        )


def _erased_in_format_1(tx: Transaction, space: Space, history: History) -> Counter[str]:
    """Count each key's tombstones of format 1, which numbered the turns that had it from 1.

    Some of the numbers belong to live turns, so that many more are tried than the history needs.
    """
    if not space.format_1_tombstones:
        return Counter()
    tried = Counter(key for turn in history.turns for key in turn.keys)
    keys = {each: key for key in tried for each in identity.under_each_secret(space, key)}
    same = _m.space == space.pk, _m.content_hash.in_(numbers("hashes"))
    copies = sa.select(_m.content_hash, sa.func.count()).where(*same).group_by(_m.content_hash)
    for content_hash, count in tx.tuples(copies, {"hashes": list(keys)}):
        tried[keys[content_hash]] += min(count, _FORMAT_1_COPIES)
    ids = {format_1_id(key, n + 1): key for key, count in tried.items() for n in range(count + 1)}
    return Counter(ids[each] for each in identity.erased_ids(tx, space, list(ids)))
