"""What stays of an erased or corrected turn, so that a resent history does not bring it back.

A tombstone holds the turn's place and a keyed hash of its content. It stops those words in that
place only. It names its session by a keyed hash too, since the session's name goes with its turns.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from memory_service.domain.filter import metadata_tags
from memory_service.domain.ids import new_id
from memory_service.domain.memory import shown_metadata
from memory_service.domain.space import Space
from memory_service.domain.turn_keys import key_in_format_1_id
from memory_service.store import identity
from memory_service.store.database import Transaction
from memory_service.store.schema import memories, sessions, turn_tombstones

# The `content_hash` of a turn that was corrected in format 1, which kept no hash of it.
ANY_CONTENT = 0

_m, _t = memories.c, turn_tombstones.c
_TURNS = (
    sa.select(_m.id, _m.seq, _m.role, _m.follows, _m.content_hash, _m.created_at, sessions.c.name)
    .join_from(memories, sessions, sessions.c.pk == _m.session)
    .where(_m.content_hash.is_not(None))
)
_LAST_SEQ = sa.select(sa.func.max(_t.seq)).where(
    _t.space == sa.bindparam("space"), _t.session_hash == sa.bindparam("session")
)
_PLACE = _t.session_hash, _t.seq, _t.content_hash


@dataclass(frozen=True, slots=True, kw_only=True)
class TurnTombstone:
    """A row of the table. `id` is None if the turn lives on with other words."""

    session_hash: int
    seq: int
    content_hash: int
    id: str | None = None
    follows: str | None = None
    is_answer: bool
    created_at: datetime


COLUMNS = sa.select(*(_t[name] for name in TurnTombstone.__slots__))


def mark_erased(tx: Transaction, space: Space, pks: Collection[int]) -> None:
    """Leave a tombstone for each turn among these memories, which are about to be deleted.

    Each gets a random id, which takes the place of its own in `follows`. An id that came from an
    import or from format 1 may be a hash of the very words that are being erased.
    """
    if rows := tx.rows(_TURNS.where(_m.pk.in_(pks))):
        new_ids = {row.id: new_id() for row in rows}
        add(tx, space, (_tombstone(space, row, new_ids[row.id], row.content_hash) for row in rows))
        _rename_in_follows(tx, space, new_ids)


def mark_corrected(tx: Transaction, space: Space, memory_id: str, key: str | None = None) -> None:
    """Leave a tombstone for a turn's present words, or for the earlier ones that had `key`."""
    if row := tx.row(_TURNS.where(_m.space == space.pk, _m.id == memory_id)):
        content_hash = row.content_hash if key is None else identity.keyed(space.secrets[0], key)
        add(tx, space, [_tombstone(space, row, None, content_hash)])


def hide_hashed_ids(tx: Transaction, space: Space, followed: Collection[str]) -> None:
    """Put a random id in each `follows` that names an erased turn by a hash of its words."""
    hashed = [memory_id for memory_id in followed if key_in_format_1_id(memory_id)]
    if erased := set(hashed) - identity.ids_in_use(tx, space, hashed).keys():
        _rename_in_follows(tx, space, {memory_id: new_id() for memory_id in erased})


def add(tx: Transaction, space: Space, new: Iterable[TurnTombstone]) -> None:
    """Store tombstones. One of an erasure takes the place of one of a correction."""
    insert = tx.insert(turn_tombstones)
    upsert = insert.on_conflict_do_update(
        index_elements=[_t.space, *_PLACE], set_={"id": sa.func.coalesce(_t.id, insert.excluded.id)}
    )
    rows = {(t.session_hash, t.seq, t.content_hash): asdict(t) | {"space": space.pk} for t in new}
    tx.run_each(upsert, list(rows.values()))


def last_seq(tx: Transaction, space: Space, session: str) -> int:
    """Find the last place that has a tombstone in sessions of this name, or 0."""
    hashes = identity.under_each_secret(space, session)
    return max(tx.value(_LAST_SEQ, {"space": space.pk, "session": each}) or 0 for each in hashes)


def seqs(tx: Transaction, space: Space, session: str, among: Collection[int]) -> Sequence[int]:
    """Find which of these places in a session have a tombstone."""
    in_session = _t.session_hash.in_(identity.under_each_secret(space, session))
    return tx.values(sa.select(_t.seq).where(_t.space == space.pk, in_session, _t.seq.in_(among)))


def page(
    tx: Transaction, space: Space, after: TurnTombstone | None, limit: int
) -> list[TurnTombstone]:
    """List a space's tombstones in a fixed order, from the one that follows `after`."""
    query = COLUMNS.where(_t.space == space.pk)
    if after is not None:
        query = query.where(
            sa.tuple_(*_PLACE) > (after.session_hash, after.seq, after.content_hash)
        )
    return [TurnTombstone(**row._mapping) for row in tx.rows(query.order_by(*_PLACE).limit(limit))]


def _tombstone(space: Space, row: Any, own_id: str | None, content_hash: int) -> TurnTombstone:
    return TurnTombstone(
        session_hash=identity.keyed(space.secrets[0], row.name),
        seq=row.seq,
        content_hash=content_hash,
        id=own_id,
        follows=row.follows,
        is_answer=row.role == "assistant",
        created_at=row.created_at,
    )


def _rename_in_follows(tx: Transaction, space: Space, new_ids: Mapping[str, str]) -> None:
    retagged = {"tags": sa.func.replace(_m.tags, sa.bindparam("old_tag"), sa.bindparam("new_tag"))}
    for table, also in ((memories, retagged), (turn_tombstones, {})):
        here, follows = table.c.space == space.pk, table.c.follows
        followed = tx.values(sa.select(follows).where(here, follows.in_(new_ids)).distinct())
        changes = [
            {"old": old, "new": new_ids[old], "old_tag": _tag(old), "new_tag": _tag(new_ids[old])}
            for old in followed
        ]
        rename = table.update().where(here, follows == sa.bindparam("old"))
        tx.run_each(rename.values(follows=sa.bindparam("new"), **also), changes)


def _tag(follows: str) -> str:
    return metadata_tags(shown_metadata({}, follows))[0]
