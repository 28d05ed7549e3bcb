"""How far the reviewer has read, and which notes and blocks are its own to rewrite."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import sqlalchemy as sa

from memory_service.domain.memory import NOTE_KINDS, Draft, Memory
from memory_service.domain.space import Space
from memory_service.store import blocks, erasure, identity, jobs, schema, sessions, writes
from memory_service.store.database import Transaction
from memory_service.store.memories import FULL_ROWS, from_row, sources_of
from memory_service.store.visibility import live

AGENT = "reviewer"

_m, _s = schema.memories.c, schema.sessions.c


def request(tx: Transaction, space: Space, written: Iterable[Draft]) -> None:
    """Ask for a review of each session that these were added to."""
    for name in {draft.session for draft in written if draft.session is not None}:
        if (pk := sessions.find(tx, space, name)) is not None:
            jobs.request(tx, "review", space.pk, pk)


def reached(tx: Transaction, session: int) -> int:
    return tx.value(sa.select(_s.reviewed_seq).where(_s.pk == session)) or 0


def reach(tx: Transaction, session: int, seq: int) -> None:
    tx.run(schema.sessions.update().where(_s.pk == session).values(reviewed_seq=seq))


def latest_notes(tx: Transaction, space: Space, limit: int) -> list[Memory]:
    query = FULL_ROWS.where(live(space), _m.kind == "semantic", _m.agent == AGENT)
    notes = map(from_row, tx.rows(query.order_by(_m.position.desc()).limit(limit)))
    return [note for note in notes if is_own(tx, note)]


def rivals(tx: Transaction, space: Space, draft: Draft) -> list[Memory]:
    """What storing the draft would overwrite or supersede."""
    same_key = _m.kind.in_(NOTE_KINDS) & (_m.key == draft.key)
    same = _m.id == draft.id if draft.kind == "scratchpad" else same_key
    return [from_row(row) for row in tx.rows(FULL_ROWS.where(live(space), same).order_by(_m.pk))]


def is_own(tx: Transaction, memory: Memory) -> bool:
    """An edit clears a block's agent and breaks a note's seal, and no caller can give sources."""
    intact = memory.kind == "scratchpad" or memory.metadata == _seal(memory.text)
    marked = memory.agent == AGENT and intact and not memory.superseded
    sourced = sa.exists().where(schema.sources.c.derived == memory.pk)
    return marked and bool(tx.value(sa.select(sourced)))


def signed(tx: Transaction, draft: Draft, basis: Sequence[Memory]) -> Draft:
    """The draft as the reviewer's own, tied to every turn behind `basis`.

    Like a summary, it is as old as the oldest of them and expires with the first.
    """
    inherited = sources_of(tx, [memory.pk for memory in basis]).values()
    turns = [memory.id for memory in basis if memory.kind == "message"]
    return replace(
        draft,
        agent=AGENT,
        metadata=_seal(draft.text),
        sources=tuple(set(turns).union(*inherited)),
        created_at=min(memory.created_at for memory in basis),
        expires_at=min((m.expires_at for m in basis if m.expires_at), default=None),
    )


def put(tx: Transaction, space: Space, draft: Draft) -> None:
    """Store a signed draft in the place of its rivals. A full scratchpad gets no new block."""
    erasure.erase(tx, space, [rival.pk for rival in rivals(tx, space, draft)])
    if draft.kind != "scratchpad":
        writes.add(tx, space, [draft])
    elif len(blocks.in_scope(tx, space, draft.session)) < blocks.MAX_BLOCKS:
        writes.overwrite(tx, space, draft)


def _seal(text: str) -> dict[str, str]:
    return {"seal": identity.hashed(text)[:16]}
