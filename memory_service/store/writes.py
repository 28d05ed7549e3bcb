"""Storing memories, each with the job that will index it. The space must be locked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from memory_service.domain.filter import metadata_tags
from memory_service.domain.ids import new_id
from memory_service.domain.memory import Draft, Memory, own_metadata, shown_metadata
from memory_service.domain.space import Space
from memory_service.domain.times import as_utc, offset_of, with_offset
from memory_service.domain.turn_keys import turn_key
from memory_service.store import (
    bodies,
    erasure,
    identity,
    jobs,
    keyed_notes,
    sessions,
    turn_tombstones,
)
from memory_service.store.database import Transaction
from memory_service.store.memories import of_kind, sources_of, with_originals
from memory_service.store.schema import memories, sources, spaces
from memory_service.store.sessions import SessionEnd

_m = memories.c
_COPIED = (
    *("id", "kind", "seq", "role", "name", "agent", "key", "origin", "follows", "superseded"),
    *("created_at", "updated_at", "expires_at", "oldest_source_at", "utc_offset"),
)
_GROW = (
    spaces.update()
    .where(spaces.c.pk == sa.bindparam("space"))
    .values(last_position=spaces.c.last_position + sa.bindparam("count"))
    .returning(spaces.c.last_position)
)
_INSERT = memories.insert().returning(_m.id, _m.pk)


@dataclass(frozen=True, slots=True)
class _NewRow:
    """A memory to insert, with the columns and links that a `Memory` does not have."""

    memory: Memory
    session: int | None
    position: int
    fingerprint: int
    content_hash: int | None
    sources: tuple[str, ...]


def add(tx: Transaction, space: Space, drafts: Sequence[Draft]) -> list[Memory]:
    """Store drafts whose ids are free, at the end of their space and their sessions."""
    if not drafts:
        return []
    last = tx.value(_GROW, {"space": space.pk, "count": len(drafts)})
    names = dict.fromkeys(draft.session for draft in drafts if draft.session is not None)
    ends = {name: sessions.find_or_create(tx, space, name) for name in names}
    gaps = _gaps(tx, space, drafts, ends)

    rows, secret = [], space.secrets[0]
    for position, draft in enumerate(drafts, start=last - len(drafts) + 1):
        end = None if draft.session is None else ends[draft.session]
        seq = _take_seq(end, draft, gaps) if end and draft.kind == "message" else None
        memory = _memory(space, draft, seq)
        if end and seq:
            end.last_at = max(end.last_at or memory.created_at, memory.created_at)
        fingerprint = draft.fingerprint or identity.keyed(secret, identity.fingerprint(draft))
        content_hash = draft.content_hash or content_hash_of(secret, draft, draft.attachments)
        session = end.pk if end else None
        rows.append(_NewRow(memory, session, position, fingerprint, content_hash, draft.sources))
    for end in ends.values():
        sessions.update(tx, end.pk, {"last_seq": end.last_seq, "last_at": end.last_at})

    stored = _insert(tx, space, rows)
    keyed_notes.supersede(tx, space, stored)
    return stored


def rewrite(tx: Transaction, space: Space, old: Memory, new: Memory) -> Memory:
    """Store an edit in the place of `old`, which is erased.

    New words also discard the original and what a model wrote from the old ones. If a model wrote
    `old`, they make it the editor's own, which no longer goes when its sources do.
    """
    row = tx.row(memories.select().where(_m.pk == old.pk))
    content_hash, its_sources = row.content_hash, sources_of(tx, [old.pk]).get(old.pk, ())
    new = replace(new, updated_at=space.now, metadata=shown_metadata(new.metadata, new.follows))
    if reworded := new.text != old.text:
        turn_tombstones.mark_corrected(tx, space, old.id)
        content_hash = content_hash_of(space.secrets[0], new)
        if its_sources:
            new, its_sources = replace(new, oldest_source_at=None, expires_at=None), ()
    elif original := with_originals(tx, [old])[0].original:
        changed = {"metadata": own_metadata(new)} if "metadata" in original else {}
        new = replace(new, original={**original, **changed})
    erasure.remove(tx, space, [old.pk], derived=reworded)
    edited = _NewRow(new, row.session, row.position, row.fingerprint, content_hash, its_sources)
    return _insert(tx, space, [edited])[0]


def overwrite(tx: Transaction, space: Space, draft: Draft) -> Memory:
    """Store a scratchpad block, a summary or a title, erasing the one with its id."""
    known = identity.ids_in_use(tx, space, [draft.id or ""])
    erasure.remove(tx, space, [pk for pk, _ in known.values()])
    return add(tx, space, [draft])[0]


def as_drafts(tx: Transaction, stored: Sequence[Memory]) -> list[Draft]:
    """Make the drafts that would store these memories again as they are."""
    pks = [memory.pk for memory in stored]
    query = sa.select(_m.pk, _m.fingerprint, _m.content_hash).where(_m.pk.in_(pks))
    hashes, their_sources = {row.pk: row for row in tx.rows(query)}, sources_of(tx, pks)
    shared = (set(Draft.__slots__) & set(Memory.__slots__)) - {"created_at"}
    return [
        Draft(
            **{name: getattr(memory, name) for name in shared},
            created_at=with_offset(memory.created_at, memory.utc_offset),
            sources=their_sources.get(memory.pk, ()),
            fingerprint=hashes[memory.pk].fingerprint,
            content_hash=hashes[memory.pk].content_hash,
        )
        for memory in stored
    ]


def content_hash_of(
    secret: str, turn: Draft | Memory, attachments: Sequence[str] = ()
) -> int | None:
    """Key the hash of a turn's content. A note or a system prompt has none.

    The speaker's name counts only in a chat's own turn: a client may not know that of any other.
    """
    if turn.role in (None, "system", "developer"):
        return None
    return identity.keyed(secret, turn_key(turn, attachments, named=turn.origin == "chat"))


def holds_rule(tx: Transaction, space: Space, key: str) -> bool:
    """Whether a standing rule has this key."""
    return bool(of_kind(tx, space, "procedural", key=key))


def _gaps(
    tx: Transaction, space: Space, drafts: Sequence[Draft], ends: dict[str, SessionEnd]
) -> set[tuple[int, int]]:
    """Find the empty places, as session and `seq`, that imported turns ask to have back."""
    wanted: dict[str, set[int]] = {}
    for draft in drafts:
        if draft.session and draft.seq and draft.seq <= ends[draft.session].last_seq:
            wanted.setdefault(draft.session, set()).add(draft.seq)
    gaps: set[tuple[int, int]] = set()
    for name, seqs in wanted.items():
        pk = ends[name].pk
        held = tx.values(sa.select(_m.seq).where(_m.session == pk, _m.seq.in_(seqs)))
        free = seqs.difference(held, turn_tombstones.seqs(tx, space, name, seqs))
        gaps.update((pk, seq) for seq in free)
    return gaps


def _take_seq(end: SessionEnd, draft: Draft, gaps: set[tuple[int, int]]) -> int:
    if draft.seq and (end.pk, draft.seq) in gaps:
        gaps.remove((end.pk, draft.seq))
        return draft.seq
    end.last_seq = max(end.last_seq + 1, draft.seq or 0)
    return end.last_seq


def _memory(space: Space, draft: Draft, seq: int | None) -> Memory:
    said_at = draft.created_at or space.now
    return Memory(
        space=space.name,
        id=draft.id or new_id(),
        kind=draft.kind,
        session=draft.session,
        seq=seq,
        role=draft.role,
        name=draft.name,
        agent=draft.agent,
        key=draft.key,
        text=draft.text,
        parts=draft.parts,
        metadata=shown_metadata(draft.metadata, draft.follows),
        origin=draft.origin,
        follows=draft.follows,
        original=draft.original,
        created_at=as_utc(said_at),
        utc_offset=offset_of(said_at),
        timezone=space.timezone,
        updated_at=draft.updated_at or space.now,
        expires_at=draft.expires_at,
        oldest_source_at=draft.oldest_source_at,
        superseded=draft.superseded,
    )


def _insert(tx: Transaction, space: Space, new: Sequence[_NewRow]) -> list[Memory]:
    originals = [bodies.original_json(row.memory) for row in new]
    columns = [_columns(space, *each) for each in zip(new, originals, strict=True)]
    pks = {row.id: row.pk for row in tx.rows(_INSERT, columns)}
    stored = [replace(row.memory, pk=pks[row.memory.id]) for row in new]
    bodies.append(tx, stored)
    bodies.append_originals(tx, {m.pk: o for m, o in zip(stored, originals, strict=True) if o})
    links = [
        {"derived": pks[row.memory.id], "source": source, "space": space.pk}
        for row in new
        for source in set(row.sources)
    ]
    tx.run_each(sources.insert(), links)
    jobs.enqueue(tx, "keywords", space.pk, (m.pk for m in stored if m.recallable))
    return stored


def _columns(space: Space, row: _NewRow, original: str | None) -> dict[str, Any]:
    memory = row.memory
    return {
        **{column: getattr(memory, column) for column in _COPIED},
        "space": space.pk,
        "session": row.session,
        "position": row.position,
        "fingerprint": row.fingerprint,
        "content_hash": row.content_hash,
        "size": len(memory.text),
        "original_size": len(original) if original else None,
        "digest": identity.digest(memory.text),
        "tags": " ".join(metadata_tags(memory.metadata)),
    }
