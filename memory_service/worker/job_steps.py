"""The contract between the worker and the code that does a task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memory_service.store import jobs
from memory_service.store.database import Transaction
from memory_service.store.jobs import Job, Task


@dataclass(frozen=True, slots=True)
class BatchState:
    """What became of a batch while it ran.

    `current` jobs are unchanged and still held: only their results count. `lost` ones have passed
    to another worker. The rest were changed, and will run again.
    """

    current: Sequence[Job]
    lost: Sequence[Job]


# Records a batch's results and finishes or advances its jobs, with their spaces locked.
Commit = Callable[[Transaction, BatchState], None]


@dataclass(frozen=True, slots=True)
class JobStep:
    """One task's code, and how many jobs it takes at once.

    `run` does the slow work outside any transaction, and returns how to commit it.
    """

    task: Task
    run: Callable[[Sequence[Job]], Commit]
    batch: int = 1


def finish(tx: Transaction, state: BatchState) -> None:
    """Finish the batch's jobs. This is the commit of a step that has nothing to record."""
    jobs.finish(tx, state.current)
