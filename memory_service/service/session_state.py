"""What a stored session holds before a prompt's window, and asking for a summary of that."""

from dataclasses import dataclass, replace

from memory_service.domain.access import Readable
from memory_service.domain.errors import UnavailableError
from memory_service.prompt.budget import Overflow, Plan
from memory_service.prompt.window import WindowStart
from memory_service.store import backlog, summaries
from memory_service.store.database import Database
from memory_service.store.spaces import Spaces
from memory_service.store.transcript import Transcript


@dataclass(frozen=True, slots=True)
class SessionState:
    """Where a prompt's window lies in the stored session, and what is missing before it.

    `summarize_through` is the `seq` of the last dropped turn, if the summary does not reach it.
    """

    window: WindowStart | None = None
    dropped: int = 0
    summarize_through: int | None = None
    summary_failing: bool = False
    warnings: tuple[str, ...] = ()


def read_state(
    transcript: Transcript, planned: Plan, first: int, overflow: Overflow
) -> SessionState:
    """Read what the stored session holds before a window that starts at the `seq` `first`."""
    tx, space, session = transcript.tx, transcript.space, transcript.session
    state = SessionState(WindowStart(session, first))
    if space.reviewer and backlog.is_failing(tx, "review", space, session):
        state = replace(state, warnings=("reviewer_failing",))
    if planned.complete or (last := transcript.last_before(first)) is None:
        return state
    dropped = max(transcript.count_through(last) - (planned.pinned is not None), 0)
    if overflow != "summarize" or planned.summarised_through >= last:
        return replace(state, dropped=dropped)
    failing = backlog.is_failing(tx, "summarize", space, session)
    return replace(state, dropped=dropped, summarize_through=last, summary_failing=failing)


def request_summary(
    database: Database, spaces: Spaces, access: Readable, state: SessionState, *, has_llm: bool
) -> list[str]:
    """Queue a summary of the dropped turns that lack one, and say why they do."""
    if state.summarize_through is None or state.window is None:
        return []
    if not has_llm:
        return ["summary", "summary_no_llm"]
    try:
        with database.write() as tx:
            if space := spaces.find(tx, access.name, lock=True):
                summaries.request(tx, space, state.window.session, state.summarize_through)
    except UnavailableError:  # such as a full disk, on which the window can still be read
        return ["summary", "summary_failing"]
    return ["summary", "summary_failing" if state.summary_failing else "summary_pending"]
