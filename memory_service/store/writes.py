"""Storing memories, each with the job that will index it. The space must be locked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from memory_service.domain.filter import metadata_tags
from memory_service.domain.ids import new_id
from memory_service.domain.memory import NOTE_KINDS, Draft, Memory
from memory_service.domain.space import Space
from memory_service.store import bodies, erasure, identity, jobs, sessions
from memory_service.store.database import Transaction
from memory_service.store.memories import of_kind, sources_of
from memory_service.store.schema import memories, sources, spaces
from memory_service.store.visibility import live

_m = memories.c


def add(tx: Transaction, space: Space, drafts: Sequence[Draft]) -> list[Memory]:
    """Store drafts whose ids are free, at the end of their space and their sessions."""
    if not drafts:
        return []
    grow = spaces.update().where(spaces.c.pk == space.pk).returning(spaces.c.last_position)
    position = tx.value(grow.values(last_position=spaces.c.last_position + len(drafts)))
    names = dict.fromkeys(draft.session for draft in drafts if draft.session is not None)
    ends = {name: sessions.find_or_create(tx, space, name) for name in names}

    new, rows = [], []
    for number, draft in enumerate(drafts, start=position - len(drafts) + 1):
        session, seq = None, None
        if draft.session is not None:
            session, last_seq = ends[draft.session]
            if draft.kind == "message":
                seq = max(last_seq + 1, draft.seq or 0)
                ends[draft.session] = session, seq
        new.append(_memory(space, draft, seq))
        rows.append(_row(space, new[-1], session, number, identity.fingerprint(draft)))
    for session, last_seq in ends.values():
        sessions.set_last_seq(tx, session, last_seq)

    stored = _insert(tx, space, new, rows, [draft.sources for draft in drafts])
    for key in {memory.key for memory in stored if memory.key and memory.kind in NOTE_KINDS}:
        _keep_latest(tx, space, key)
    return stored


def rewrite(tx: Transaction, space: Space, old: Memory, new: Memory) -> Memory:
    """Store `new` in `old`'s place, erasing `old` and, if the text differs, what came of it."""
    row = tx.row(memories.select().where(_m.pk == old.pk))
    kept = inherited_sources(tx, old, new.text)
    erasure.erase(tx, space.pk, [old.pk], tombstones=False, derived=new.text != old.text)
    rows = [_row(space, new, row.session, row.position, row.fingerprint)]
    return _insert(tx, space, [new], rows, [kept])[0]


def overwrite(tx: Transaction, space: Space, draft: Draft) -> Memory:
    """Store a scratchpad block or a summary, erasing the one with its id."""
    known = identity.ids_in_use(tx, space, [draft.id or ""])
    erasure.erase(tx, space.pk, [pk for pk, _ in known.values()], tombstones=False)
    return add(tx, space, [draft])[0]


def inherited_sources(tx: Transaction, old: Memory, text: str) -> tuple[str, ...]:
    """The sources that an edit of a model's text keeps: all while a line remains, else none."""
    remains = any(line.strip() and line.strip() in text for line in old.text.splitlines())
    return sources_of(tx, [old.pk]).get(old.pk, ()) if remains else ()


def holds_rule(tx: Transaction, space: Space, key: str) -> bool:
    """Whether a standing rule has this key."""
    return bool(of_kind(tx, space, "procedural", key=key))


def _memory(space: Space, draft: Draft, seq: int | None) -> Memory:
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
        metadata=draft.metadata,
        created_at=draft.created_at or space.now,
        expires_at=draft.expires_at,
        superseded=draft.superseded,
    )


def _row(
    space: Space, memory: Memory, session: int | None, position: int, fingerprint: int
) -> dict[str, Any]:
    copied = ("id", "kind", "seq", "role", "name", "agent", "key")
    return {
        **{column: getattr(memory, column) for column in copied},
        "space": space.pk,
        "session": session,
        "position": position,
        "fingerprint": fingerprint,
        "created_at": memory.created_at,
        "expires_at": memory.expires_at,
        "superseded": memory.superseded,
        "size": len(memory.text),
        "digest": identity.digest(memory.text),
        "tags": " ".join(metadata_tags(memory.metadata)),
    }


def _insert(
    tx: Transaction,
    space: Space,
    new: Sequence[Memory],
    rows: Sequence[Mapping[str, Any]],
    origins: Sequence[tuple[str, ...]],
) -> list[Memory]:
    pks = {row.id: row.pk for row in tx.rows(memories.insert().returning(_m.id, _m.pk), rows)}
    stored = [replace(memory, pk=pks[memory.id]) for memory in new]
    bodies.append(tx, stored)
    links = [
        {"derived": memory.pk, "source": source, "space": space.pk}
        for memory, ids in zip(stored, origins, strict=True)
        for source in set(ids)
    ]
    tx.run_each(sources.insert(), links)
    jobs.enqueue(tx, "keywords", space.pk, (m.pk for m in stored if m.recallable))
    return stored


def _keep_latest(tx: Transaction, space: Space, key: str) -> None:
    """Supersede all but the latest note with a key. That is for good, even if the latest goes."""
    rivals = sa.select(_m.pk, _m.superseded, _m.created_at, _m.position).where(
        live(space), _m.kind.in_(NOTE_KINDS), _m.key == key
    )
    older = sorted(tx.rows(rivals), key=lambda row: (row.created_at, row.position))[:-1]
    if losers := [row.pk for row in older if not row.superseded]:
        tx.run(memories.update().where(_m.pk.in_(losers)).values(superseded=True))
        jobs.enqueue(tx, "remove", space.pk, losers)
