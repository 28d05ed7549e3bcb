"""Each session's rolling summary, stored as a memory of the kind `summary`."""

from collections.abc import Sequence
from datetime import datetime

from memory_service.domain.memory import Draft, Memory
from memory_service.domain.space import Space, Summary
from memory_service.domain.times import to_iso_with_offset
from memory_service.store import jobs, memories, sessions, writes
from memory_service.store.database import Transaction


def stored(tx: Transaction, space: Space, session: str) -> Memory | None:
    """Load the memory that holds a session's summary."""
    return memories.get(tx, space, _id(session))


def get(tx: Transaction, space: Space, session: str) -> Summary | None:
    """Load a session's summary."""
    row = stored(tx, space, session)
    return None if row is None else read(row)


def read(row: Memory) -> Summary:
    """Convert a summary's memory to a `Summary`."""
    written_at = datetime.fromisoformat(row.metadata["at"])
    return Summary(text=row.text, through=row.metadata["through"], created_at=written_at)


def put(tx: Transaction, space: Space, session: str, text: str, basis: Sequence[Memory]) -> None:
    """Store a session's summary in place of the last one.

    `basis` is the previous summary, if any, and then the turns that were added to it. The row is as
    old as the oldest of these and expires with the first, so that it can never be read after a turn
    that it speaks of has run out.
    """
    draft = Draft(
        id=_id(session),
        kind="summary",
        session=session,
        text=text,
        metadata={"through": basis[-1].seq, "at": to_iso_with_offset(basis[-1].local_time)},
        created_at=min(memory.created_at for memory in basis),
        expires_at=min((m.expires_at for m in basis if m.expires_at), default=None),
    )
    writes.overwrite(tx, space, draft)


def request(tx: Transaction, space: Space, session: str, through: int) -> None:
    """Ask the worker to bring the summary up to the turn `through`."""
    if (pk := sessions.find(tx, space, session)) is not None:
        jobs.request(tx, "summarize", space.pk, pk, cursor=through)


def _id(session: str) -> str:
    return f"summary/{session}"
