"""How far the reviewer has read, and which notes and blocks are its own to rewrite."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import sqlalchemy as sa

from memory_service.domain.memory import NOTE_KINDS, Draft, Memory
from memory_service.domain.space import Space
from memory_service.store import blocks, erasure, identity, jobs, rereads, schema, sessions, writes
from memory_service.store.database import Transaction
from memory_service.store.memories import FULL_ROWS, from_row, sources_of
from memory_service.store.visibility import SPOKEN, live

AGENT = "reviewer"

_m, _s = schema.memories.c, schema.sessions.c


def request(tx: Transaction, space: Space, written: Iterable[Draft]) -> None:
    """Ask for a review of each session that these were added to."""
    for name in {draft.session for draft in written if draft.session is not None}:
        if (pk := sessions.find(tx, space, name)) is not None:
            jobs.request(tx, "review", space.pk, pk)


def request_unread(tx: Transaction, space: Space) -> int:
    """Ask for a review of each session that has unread turns, oldest first, and count them."""
    unread = sa.exists().where(_m.session == _s.pk, _m.seq > _s.reviewed_seq, SPOKEN, live(space))
    chosen = _s.space == space.pk, unread | _s.pk.in_(rereads.sessions_waiting())
    pks = tx.values(sa.select(_s.pk).where(*chosen).order_by(_s.last_at, _s.pk))
    for pk in pks:
        jobs.request(tx, "review", space.pk, pk)
    return len(pks)


def last_read(tx: Transaction, session: int) -> int:
    """Look up the `seq` of the last turn that the reviewer has read in a session."""
    return tx.value(sa.select(_s.reviewed_seq).where(_s.pk == session)) or 0


def mark_read(tx: Transaction, session: int, seq: int) -> None:
    behind = schema.sessions.update().where(_s.pk == session, _s.reviewed_seq < seq)
    tx.run(behind.values(reviewed_seq=seq))


def latest_notes(tx: Transaction, space: Space, limit: int) -> list[Memory]:
    """List the latest notes that are still the reviewer's own."""
    query = FULL_ROWS.where(live(space), _m.kind == "semantic", _m.origin == "reviewer")
    notes = map(from_row, tx.rows(query.order_by(_m.position.desc()).limit(limit)))
    return [note for note in notes if is_own(tx, space, note)]


def replaced_by(tx: Transaction, space: Space, draft: Draft) -> list[Memory]:
    """List what storing the draft would overwrite or supersede."""
    same_key = _m.kind.in_(NOTE_KINDS) & (_m.key == draft.key)
    same = _m.id == draft.id if draft.kind == "scratchpad" else same_key
    return [from_row(row) for row in tx.rows(FULL_ROWS.where(live(space), same).order_by(_m.pk))]


def is_own(tx: Transaction, space: Space, memory: Memory) -> bool:
    """Whether the reviewer wrote a note or a block, and nobody has edited or superseded it."""
    if memory.origin != "reviewer" or memory.superseded:
        return False
    has_sources = sa.exists().where(schema.sources.c.derived == _m.pk)
    as_written = tx.value(sa.select(_m.fingerprint).where(_m.pk == memory.pk, has_sources))
    return as_written in identity.under_each_secret(space, identity.fingerprint(memory))


def was_rejected(tx: Transaction, space: Space, draft: Draft, turns: Iterable[Memory]) -> bool:
    """Whether a person has erased what the reviewer once made of these turns under this key."""
    findings = [erasure.rejected_finding(draft.key, turn.id) for turn in turns]
    return bool(identity.erased_ids(tx, space, findings))


def with_sources(tx: Transaction, draft: Draft, basis: Sequence[Memory]) -> Draft:
    """Mark a draft as the reviewer's own, and tie it to every turn behind `basis`.

    It cannot be read once the first of those turns has expired.
    """
    inherited = sources_of(tx, [memory.pk for memory in basis]).values()
    turns = [memory.id for memory in basis if memory.kind == "message"]
    return replace(
        draft,
        agent=AGENT,
        origin="reviewer",
        sources=tuple(set(turns).union(*inherited)),
        oldest_source_at=min(memory.oldest_source_at or memory.created_at for memory in basis),
        expires_at=min((m.expires_at for m in basis if m.expires_at), default=None),
    )


def put(tx: Transaction, space: Space, draft: Draft) -> None:
    """Store a draft with its sources, erasing what it replaces. A full scratchpad gets no more."""
    old = replaced_by(tx, space, draft)
    erasure.remove(tx, space, [memory.pk for memory in old])
    identity.mark_erased(tx, space, (memory.id for memory in old))
    if draft.kind != "scratchpad":
        writes.add(tx, space, [draft])
    elif len(blocks.in_scope(tx, space, draft.session)) < blocks.MAX_BLOCKS:
        writes.overwrite(tx, space, draft)
