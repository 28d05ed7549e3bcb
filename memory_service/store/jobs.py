"""The job queue. It is a table, so that a job commits together with the row that it is about.

There is one job a subject and topic. The index tasks share a topic, so only one worker at a time
writes a memory's points, and a newer wish (`remove`) replaces an older one (`embed`). Changing a
job raises its `version`; a worker that holds an older version cannot finish it.

The system's clock may be stepped, so only a job that has failed waits for a time, and never for one
that is further off than any backoff. Leases are not timed by it at all: see `worker/leases.py`.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from memory_service.domain.times import utc_now
from memory_service.store.database import Insert, Transaction
from memory_service.store.list_parameters import NUMBER, numbers
from memory_service.store.schema import Instant, jobs, memories

Task = Literal["keywords", "embed", "remove", "scrub", "drop_space", "summarize", "review"]

INDEXING: tuple[Task, ...] = ("keywords", "embed")
ERASING: tuple[Task, ...] = ("remove", "scrub", "drop_space")

CROWD = 64  # more keyword jobs than this in one space are taken for an import
_LONGEST_EMBED_DELAY = timedelta(minutes=1)
_LONGEST_BACKOFF = timedelta(minutes=1)
_LONGEST_REST = timedelta(minutes=15)  # of a job that is out of attempts

_j = jobs.c
_NO_FAILURES = {"attempts": 0, "failed": False, "error": None}
_IDLE = _j.lease.is_(None)
_DUE = _j.error.is_(None) | (_j.due_at <= sa.bindparam("now")) | (_j.due_at > sa.bindparam("far"))
_RECENT = _j.queued_at.between(sa.bindparam("recent_since"), sa.bindparam("far"))
_SUBJECTS = numbers("subjects").add_columns(sa.bindparam("owner", type_=sa.BigInteger))
_MEMORIES = sa.select(memories.c.pk, memories.c.space).order_by(memories.c.pk)
_LISTED = _j.pk.in_(numbers("pks"))
_HELD = _j.lease == sa.bindparam("token")
_UNCHANGED = _LISTED & _HELD & (_j.version == sa.bindparam("seen"))

# Every step runs these, and building one takes longer than running it.
_READY = (
    sa.select(_j.pk, _j.space, _j.subject, _j.cursor, _j.version, _j.attempts)
    .add_columns(_RECENT.label("recent"))
    .where(_j.task == sa.bindparam("wanted"), ~_j.failed, _j.space > sa.bindparam("after"))
    .where(_DUE, _IDLE)
    .order_by(_j.space, _j.pk)
    .limit(sa.bindparam("most"))
)
_CLAIMABLE = _READY.with_for_update(skip_locked=True)
_IMPORTING = numbers("spaces").where(
    sa.select(_j.pk)
    .where(_j.task == "keywords", ~_j.failed, _j.space == NUMBER)
    .offset(CROWD)
    .limit(1)
    .exists()
)
_TAKE = jobs.update().where(_LISTED).values(attempts=_j.attempts + 1)
_VERSIONS = sa.select(_j.pk, _j.version).where(_HELD).with_for_update()
_FINISH = jobs.delete().where(_UNCHANGED)
_ADVANCE = jobs.update().where(_UNCHANGED).values(_NO_FAILURES)
_REFUND = jobs.update().where(_HELD, _j.attempts > 0).values(attempts=_j.attempts - 1)
_RELEASE = jobs.update().where(_HELD).values(lease=None, leased_until=None)


@dataclass(frozen=True, slots=True)
class Job:
    """A job that a worker has leased.

    `subject` is the `pk` of a memory, a session or a space. `attempts` includes this one.
    """

    pk: int
    space: int
    subject: int
    task: Task
    cursor: int
    version: int
    attempts: int
    lease: str


class LeaseMark(NamedTuple):
    """A lease's token, and a value that changes whenever the lease is renewed."""

    token: str
    renewed: datetime


def enqueue(tx: Transaction, task: Task, space: int, subjects: Iterable[int]) -> None:
    """Queue a task from its start, in place of whatever was queued on its topic."""
    if listed := list(dict.fromkeys(subjects)):
        values = {"subjects": listed, "owner": space, "now": utc_now()}
        tx.run(_upsert_jobs(tx.insert, task, _SUBJECTS), values)
        tx.queued.add(task)


def request(tx: Transaction, task: Task, space: int, subject: int, cursor: int = 0) -> None:
    """Have a task run once more, keeping any backoff. A failed job revives once it is due."""
    now = utc_now()
    job = {"space": space, "topic": _topic(task), "subject": subject, "task": task}
    insert = tx.insert(jobs).values(**job, cursor=cursor, queued_at=now, due_at=now)
    due_again = _j.failed & ((_j.due_at <= now) | (_j.due_at > now + _LONGEST_REST))
    again = {
        "cursor": cursor,
        "version": _j.version + 1,
        "failed": _j.failed & ~due_again,
        "attempts": sa.case((due_again, 1), else_=_j.attempts),
    }
    tx.run(insert.on_conflict_do_update(index_elements=[_j.topic, _j.subject], set_=again))
    tx.queued.add(task)


def enqueue_everything(tx: Transaction) -> None:
    """Queue every memory of the installation for indexing."""
    tx.run(_upsert_jobs(tx.insert, "keywords", _MEMORIES), {"now": utc_now()})


def any_ready(tx: Transaction, task: Task) -> bool:
    """Whether a job of this task could be claimed now."""
    return bool(_next_ready(tx, _READY, task, 1))


def claim(tx: Transaction, task: Task, *, limit: int, after_space: int) -> list[Job]:
    """Lease a batch from the spaces after `after_space`, so that spaces take turns.

    A job that has been tried before comes alone: it cannot take a second batch down with it.
    """
    rows = _next_ready(tx, _CLAIMABLE, task, limit, after_space) or _next_ready(
        tx, _CLAIMABLE, task, limit
    )
    if not rows:
        return []
    token = secrets.token_hex(8)
    batch = [
        Job(pk, space, subject, task, cursor, version, attempts + 1, token)
        for pk, space, subject, cursor, version, attempts, _ in rows
    ]
    batch = batch[:1] if batch[0].attempts > 1 else [job for job in batch if job.attempts == 1]
    pks = [job.pk for job in batch]
    tx.run(_TAKE, {"pks": pks, "lease": token, "leased_until": utc_now()})
    return batch


def renew(tx: Transaction, tokens: Collection[str]) -> None:
    """Change the marks of the leases that have these tokens."""
    held = sa.select(_j.pk).where(_j.lease.in_(tokens)).with_for_update(skip_locked=True)
    tx.run(jobs.update().where(_j.pk.in_(held)).values(leased_until=utc_now()))


def lease_marks(tx: Transaction) -> list[LeaseMark]:
    """List the leases of every worker."""
    marks = sa.select(_j.lease, _j.leased_until).where(_j.lease.is_not(None)).distinct()
    return [LeaseMark(*row) for row in tx.rows(marks)]


def release_lapsed(tx: Transaction, mark: LeaseMark) -> None:
    """End a lease, unless it has been renewed since the mark was read."""
    same = sa.select(_j.pk).where(_j.lease == mark.token, _j.leased_until == mark.renewed)
    lapsed = jobs.update().where(_j.pk.in_(same.with_for_update(skip_locked=True)))
    tx.run(lapsed.values(lease=None, leased_until=None))


def held_versions(tx: Transaction, token: str) -> dict[int, int]:
    """Lock the jobs that are still under this lease, and give the version of each by `pk`."""
    return dict(tx.tuples(_VERSIONS, {"token": token}))


def finish(tx: Transaction, done: Sequence[Job]) -> None:
    """Delete the jobs that have not changed since they were claimed."""
    tx.run_each(_FINISH, _grouped_parameters((job, {}) for job in done))


def advance(tx: Transaction, steps: Sequence[tuple[Job, Task, int]]) -> None:
    """Move each job on to a task and a cursor. The worker releases the lease afterwards."""
    moves = _grouped_parameters(
        (job, {"task": task, "cursor": cursor}) for job, task, cursor in steps
    )
    tx.run_each(_ADVANCE, moves)
    tx.queued.update(task for _, task, _ in steps)


def postpone(
    tx: Transaction, batch: Sequence[Job], *, delay: timedelta, error: str, failed: bool = False
) -> None:
    """Record a failed attempt, unless the job has since become another task."""
    outcome = {"due_at": utc_now() + delay, "error": error, "failed": failed}
    same_task = (_j.lease == batch[0].lease) & (_j.task == batch[0].task)
    tx.run(jobs.update().where(same_task).values(outcome))


def refund(tx: Transaction, token: str) -> None:
    """Take back the attempt that claiming counted, after a step succeeded or met an outage."""
    tx.run(_REFUND, {"token": token})


def release(tx: Transaction, token: str) -> None:
    """Give up a lease, so that its remaining jobs can be claimed again."""
    tx.run(_RELEASE, {"token": token})


def release_all(tx: Transaction) -> None:
    """Give up every lease. Only for when no other worker can be running."""
    tx.run(jobs.update().where(_j.lease.is_not(None)).values(lease=None, leased_until=None))


def retry_failed(tx: Transaction, space: int) -> int:
    """Queue a space's failed jobs again, and say how many they were."""
    failed = jobs.update().where(_j.space == space, _j.failed)
    return tx.run(failed.values(due_at=utc_now(), queued_at=utc_now(), **_NO_FAILURES))


def cancel(tx: Transaction, space: int, tasks: Collection[Task]) -> bool:
    """Drop a space's jobs of these tasks. False if one is running, and so had to stay."""
    chosen = _j.task.in_(tasks) & (_j.space == space)
    tx.run(jobs.delete().where(chosen, _IDLE))
    return tx.value(sa.select(_j.pk).where(chosen).limit(1)) is None


def forget_session(tx: Transaction, session: int) -> None:
    """Drop the summary and review jobs of a session."""
    tx.run(jobs.delete().where(_j.topic.in_(["summarize", "review"]), _j.subject == session))


def _topic(task: Task) -> str:
    return "index" if task in ("keywords", "embed", "remove") else task


def _next_ready(
    tx: Transaction, ready: sa.Executable, task: Task, most: int, after_space: int = 0
) -> Sequence[Any]:
    """Select the next ready jobs of a task, from the spaces after `after_space`.

    Embedding would slow down an import's keyword jobs, so for a while it waits for them.
    """
    now = utc_now()
    times = {"now": now, "recent_since": now - _LONGEST_EMBED_DELAY, "far": now + _LONGEST_BACKOFF}
    values = {"wanted": task, "most": most, **times}
    while rows := tx.rows(ready, {**values, "after": after_space}):
        if task != "embed":
            return rows
        spaces = list({row.space for row in rows})
        importing = {space for (space,) in tx.tuples(_IMPORTING, {"spaces": spaces})}
        if free := [row for row in rows if not (row.recent and row.space in importing)]:
            return free
        after_space = rows[-1].space
    return []


@cache
def _upsert_jobs(insert: Insert, task: Task, each: sa.Select[Any]) -> sa.Executable:
    """Build the upsert that queues a task for each subject and space that `each` selects."""
    now = sa.bindparam("now", type_=Instant)
    # Without a WHERE, SQLite would take ON CONFLICT for the ON of a join.
    rows = each.add_columns(sa.literal(_topic(task)), sa.literal(task), now, now).where(sa.true())
    columns = ["subject", "space", "topic", "task", "queued_at", "due_at"]
    changes = {"task": task, "due_at": now, "cursor": 0, "version": _j.version + 1, **_NO_FAILURES}
    new = insert(jobs).from_select(columns, rows)
    return new.on_conflict_do_update(index_elements=[_j.topic, _j.subject], set_=changes)


def _grouped_parameters(
    changes: Iterable[tuple[Job, dict[str, object]]],
) -> list[dict[str, object]]:
    """Group jobs into parameter sets for `_UNCHANGED`. Most batches need only one set."""
    groups = defaultdict(list)
    for job, values in changes:
        groups[("seen", job.version), ("token", job.lease), *values.items()].append(job.pk)
    return [dict(values, pks=pks) for values, pks in groups.items()]
