"""The queue: a table, so that a job commits together with the row that it is about.

There is one job a subject and topic. The index tasks share a topic, so only one worker at a time
writes a memory's points, and a newer wish (`remove`) replaces an older one (`embed`). Changing a
job raises its `version`; a worker that holds an older version cannot finish it.
"""

import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from memory_service.domain.times import utc_now
from memory_service.store.database import Transaction
from memory_service.store.schema import Instant, jobs, memories

Task = Literal["keywords", "embed", "remove", "scrub", "drop_space", "summarize", "review"]

INDEXING: tuple[Task, ...] = ("keywords", "embed")
ERASING: tuple[Task, ...] = ("remove", "scrub", "drop_space")

_j = jobs.c
_AFRESH = {"attempts": 0, "failed": False, "error": None}


@dataclass(frozen=True, slots=True)
class Job:
    """`subject` is the `pk` of a memory, a session or a space. `attempts` includes this one."""

    pk: int
    space: int
    subject: int
    task: Task
    cursor: int
    version: int
    attempts: int
    lease: str


def enqueue(tx: Transaction, task: Task, space: int, subjects: Iterable[int]) -> None:
    """Queue a task from its start, in place of whatever was queued on its topic."""
    now = utc_now()
    common = {"space": space, "topic": _topic(task), "task": task, "queued_at": now, "due_at": now}
    rows = [{**common, "subject": subject} for subject in subjects]
    if rows:
        tx.run_each(_replacing(tx.insert(jobs)), rows)
        tx.queued.add(task)


def request(tx: Transaction, task: Task, space: int, subject: int, cursor: int = 0) -> None:
    """Have a task run once more, keeping any backoff. A failed one revives once it is due."""
    now = utc_now()
    job = {"space": space, "topic": _topic(task), "subject": subject, "task": task}
    insert = tx.insert(jobs).values(**job, cursor=cursor, queued_at=now, due_at=now)
    rested = _j.failed & (_j.due_at <= now)
    again = {
        "cursor": cursor,
        "version": _j.version + 1,
        "failed": _j.failed & ~rested,
        "attempts": sa.case((rested, 1), else_=_j.attempts),
    }
    tx.run(insert.on_conflict_do_update(index_elements=[_j.topic, _j.subject], set_=again))
    tx.queued.add(task)


def enqueue_everything(tx: Transaction) -> None:
    now = sa.literal(utc_now(), Instant)
    task, topic = sa.literal("keywords"), sa.literal(_topic("keywords"))
    each = sa.select(memories.c.space, topic, memories.c.pk, task, now, now).where(sa.true())
    columns = ["space", "topic", "subject", "task", "queued_at", "due_at"]
    tx.run(_replacing(tx.insert(jobs).from_select(columns, each.order_by(memories.c.pk))))


def any_ready(tx: Transaction, task: Task) -> bool:
    return tx.value(_ready(task).limit(1)) is not None


def claim(
    tx: Transaction, task: Task, *, limit: int, after_space: int, lease: timedelta
) -> list[Job]:
    """Lease a batch from the spaces after `after_space`, so that spaces take turns.

    A job that has been tried before comes alone: it cannot take a second batch down with it.
    """
    ready = _ready(task).order_by(_j.space, _j.pk).limit(limit).with_for_update(skip_locked=True)
    rows = tx.rows(ready.where(_j.space > after_space)) or tx.rows(ready)
    if not rows:
        return []
    rows = rows[:1] if rows[0].attempts else [row for row in rows if not row.attempts]
    token = secrets.token_hex(8)
    taken = {"lease": token, "leased_until": utc_now() + lease, "attempts": _j.attempts + 1}
    tx.run(jobs.update().where(_j.pk.in_([row.pk for row in rows])).values(taken))
    return [
        Job(r.pk, r.space, r.subject, task, r.cursor, r.version, r.attempts + 1, token)
        for r in rows
    ]


def renew(tx: Transaction, tokens: Collection[str], lease: timedelta) -> None:
    held = sa.select(_j.pk).where(_j.lease.in_(tokens)).with_for_update(skip_locked=True)
    tx.run(jobs.update().where(_j.pk.in_(held)).values(leased_until=utc_now() + lease))


def held_versions(tx: Transaction, token: str) -> dict[int, int]:
    """Lock the jobs that are still under this lease, and give the version of each by `pk`."""
    held = sa.select(_j.pk, _j.version).where(_j.lease == token).with_for_update()
    return dict(tx.rows(held))


def finish(tx: Transaction, done: Sequence[Job]) -> None:
    tx.run_each(jobs.delete().where(_unchanged()), [_identity(job) for job in done])


def advance(tx: Transaction, steps: Sequence[tuple[Job, Task, int]]) -> None:
    """Move each job on to a task and a cursor. The worker releases the lease afterwards."""
    rows = [{**_identity(job), "task": task, "cursor": cursor} for job, task, cursor in steps]
    tx.run_each(jobs.update().where(_unchanged()).values(_AFRESH), rows)
    tx.queued.update(task for _, task, _ in steps)


def postpone(
    tx: Transaction, batch: Sequence[Job], *, delay: timedelta, error: str, failed: bool = False
) -> None:
    """Record a failed attempt, unless the job has since become another task."""
    outcome = {"due_at": utc_now() + delay, "error": error, "failed": failed}
    same_task = (_j.lease == batch[0].lease) & (_j.task == batch[0].task)
    tx.run(jobs.update().where(same_task).values(outcome))


def refund(tx: Transaction, token: str) -> None:
    """Take back an attempt that an outage spoiled: it says nothing about the job."""
    tx.run(jobs.update().where(_j.lease == token, _j.attempts > 0).values(attempts=_j.attempts - 1))


def release(tx: Transaction, token: str | None = None) -> None:
    """End one lease, or every lease."""
    held = _j.lease.is_not(None) if token is None else _j.lease == token
    tx.run(jobs.update().where(held).values(lease=None, leased_until=None))


def retry_failed(tx: Transaction, space: int) -> int:
    failed = jobs.update().where(_j.space == space, _j.failed)
    return tx.run(failed.values(due_at=utc_now(), queued_at=utc_now(), **_AFRESH))


def cancel(tx: Transaction, space: int, tasks: Collection[Task]) -> bool:
    """Drop a space's jobs of these tasks. False if one is running, and so had to stay."""
    chosen = _j.task.in_(tasks) & (_j.space == space)
    tx.run(jobs.delete().where(chosen, _idle(utc_now())))
    return tx.value(sa.select(_j.pk).where(chosen).limit(1)) is None


def forget_session(tx: Transaction, session: int) -> None:
    tx.run(jobs.delete().where(_j.topic.in_(["summarize", "review"]), _j.subject == session))


def _topic(task: Task) -> str:
    return "index" if task in ("keywords", "embed", "remove") else task


def _replacing(insert: Any) -> sa.Executable:
    new = insert.excluded
    changes = {"task": new.task, "due_at": new.due_at, "cursor": 0, "version": _j.version + 1}
    statement: sa.Executable = insert.on_conflict_do_update(
        index_elements=[_j.topic, _j.subject], set_={**changes, **_AFRESH}
    )
    return statement


def _idle(now: datetime) -> sa.ColumnElement[bool]:
    return _j.lease.is_(None) | (_j.leased_until < now)


def _ready(task: Task) -> sa.Select[Any]:
    now = utc_now()
    return jobs.select().where(_j.task == task, ~_j.failed, _j.due_at <= now, _idle(now))


def _unchanged() -> sa.ColumnElement[bool]:
    return sa.and_(
        _j.pk == sa.bindparam("job"),
        _j.version == sa.bindparam("seen"),
        _j.lease == sa.bindparam("token"),
    )


def _identity(job: Job) -> dict[str, object]:
    return {"job": job.pk, "seen": job.version, "token": job.lease}
