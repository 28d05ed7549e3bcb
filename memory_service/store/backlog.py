"""Read-only views of the job queue, for status, waiting and metrics."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, get_args

import sqlalchemy as sa

from memory_service.domain.space import Space
from memory_service.store.database import Transaction
from memory_service.store.jobs import ERASING, INDEXING, Task
from memory_service.store.list_parameters import one_of, strings
from memory_service.store.schema import jobs, memories
from memory_service.store.visibility import session_pk

IndexState = Literal["pending", "failed", "done"]

_j = jobs.c
_ANY_TASK = _j.task.in_(get_args(Task))  # the index begins with the task
_PENDING = sa.select(sa.func.count()).where(
    one_of(_j.task, INDEXING), ~_j.failed, _j.space == sa.bindparam("space")
)
_NAMED = sa.select(memories.c.pk).where(
    memories.c.space == sa.bindparam("space"), memories.c.id.in_(strings("ids"))
)
_INDEXING = sa.select(_j.failed).where(_j.topic == "index", _j.subject.in_(_NAMED)).distinct()


@dataclass(frozen=True, slots=True)
class Backlog:
    """The jobs of one task that are waiting, or that have failed, with the same last `error`."""

    task: Task
    failed: bool
    error: str | None
    jobs: int
    oldest: datetime


def pending(tx: Transaction, space: int) -> int:
    """How many of a space's memories are waiting to be indexed."""
    return int(tx.value(_PENDING, {"space": space}))


def summary(tx: Transaction, space: int | None = None) -> list[Backlog]:
    """Count the jobs of each task by state and cause, in one space or in all."""
    alike = _j.task, _j.failed, _j.error
    query = sa.select(*alike, sa.func.count(), sa.func.min(_j.queued_at)).group_by(*alike)
    if space is not None:
        query = query.where(_ANY_TASK, _j.failed.in_([False, True]), _j.space == space)
    return [
        Backlog(*row) for row in tx.rows(query.order_by(_j.task, _j.failed, _j.error.nulls_first()))
    ]


def index_state(tx: Transaction, space: int, ids: Collection[str]) -> IndexState:
    """Say whether any of these memories waits to be indexed, or else whether any has failed."""
    failed = [flag for (flag,) in tx.rows(_INDEXING, {"space": space, "ids": list(ids)})]
    if not failed:
        return "done"
    return "failed" if all(failed) else "pending"


def is_erasing(tx: Transaction, space: int | None) -> bool:
    """Whether jobs are still clearing erased data of a space.

    With no space, whether any whole space is being dropped, since an erased space can no longer be
    found by name.
    """
    chosen = _j.task == "drop_space"
    if space is not None:
        chosen = _j.task.in_(ERASING) & ~_j.failed & (_j.space == space)
    return tx.value(sa.select(_j.pk).where(chosen).limit(1)) is not None


def is_failing(tx: Transaction, task: Task, space: Space, session: str) -> bool:
    """Whether the last attempt at a session's summary or review failed."""
    job = (_j.topic == task) & (_j.subject == session_pk(space, session))
    return bool(tx.value(sa.select(_j.error).where(job)))
