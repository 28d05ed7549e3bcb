"""The worker: threads that take turns at the queue, and survive whatever a job does."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import structlog

from memory_service.domain.errors import MemoryServiceError, UnavailableError
from memory_service.inference.priority import wait_for_queries
from memory_service.metrics import JOB_FAILURES, STAGE_SECONDS
from memory_service.store import jobs, spaces
from memory_service.store.database import Database
from memory_service.store.jobs import ERASING, Job, Task
from memory_service.worker.job_steps import BatchState, JobStep
from memory_service.worker.leases import LOOKS, Leases

log = structlog.get_logger()

_POLL_SECONDS = 0.5  # for work that another process queued, or that has come due
# While queries run, a task starts a batch no more often than this. Writes that arrive in between
# then share its commits, its call of the model and its flush of the index.
_GATHER_SECONDS = 0.25
_STOP_SECONDS = 10


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    """How often, and how soon, a failed job is tried again.

    A job waits `backoff` after its first failure, twice that after its second, and so on.
    """

    attempts: int = 5
    backoff: timedelta = timedelta(seconds=2)
    longest_backoff: timedelta = timedelta(seconds=30)
    rest: timedelta = timedelta(minutes=10)  # before a failed job can be requested again
    lease: timedelta = timedelta(seconds=20)


@dataclass(frozen=True, slots=True)
class PeriodicTask:
    """Work that the worker repeats at an interval, outside the queue."""

    name: str
    every: timedelta
    run: Callable[[], object]


class Worker:
    """Runs the queue's jobs and the periodic tasks.

    A lane is a list of steps with a thread of its own, so slow work never holds up quick work.
    """

    def __init__(
        self,
        database: Database,
        lanes: Sequence[Sequence[JobStep]],
        periodic_tasks: Sequence[PeriodicTask] = (),
        policy: RetryPolicy | None = None,
    ) -> None:
        self._database = database
        self._policy = policy or RetryPolicy()
        self._lanes = [(lane, threading.Event()) for lane in lanes]
        self._leases = Leases(database)
        self._periodic_tasks = [
            *periodic_tasks,
            PeriodicTask("leases", self._policy.lease / LOOKS, self._leases.look),
        ]
        self._last_space: dict[Task, int] = {}
        self._began: dict[Task, float] = {}
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        """Start a thread for each lane and each periodic task."""
        self._database.on_queued = self._wake
        loops = [partial(self._serve, *lane) for lane in self._lanes]
        loops += [partial(self._repeat, periodic) for periodic in self._periodic_tasks]
        self._threads = [threading.Thread(target=loop, daemon=True) for loop in loops]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Let running steps end. One that takes too long is left for its lease to run out."""
        self._stopping.set()
        for _, woken in self._lanes:
            woken.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))

    def drain(self) -> None:
        """Work in the calling thread until no job is ready."""
        steps = [step for lane, _ in self._lanes for step in lane]
        while sum(map(self.work, steps)):
            pass

    def work(self, step: JobStep) -> bool:
        """Run one batch of a step. False if there was none, or if an outage got in the way."""
        try:
            if not (batch := self._claim(step)):
                return False
            self._leases.held.add(batch[0].lease)
            try:
                return self._attempt(step, batch)
            finally:
                self._leases.held.discard(batch[0].lease)
        except UnavailableError as error:
            log.warning("the queue is unavailable", cause=error.detail)
            return False

    def _claim(self, step: JobStep) -> list[Job]:
        with self._database.read() as tx:
            if not jobs.any_ready(tx, step.task):
                return []
        after = self._last_space.get(step.task, 0)
        with self._database.write() as tx:
            batch = jobs.claim(tx, step.task, limit=step.batch, after_space=after)
        if batch:
            self._last_space[step.task] = batch[-1].space
            if len(batch) < step.batch:  # a full batch has nothing to gain by waiting
                self._began[step.task] = time.monotonic()
        return batch

    def _attempt(self, step: JobStep, batch: Sequence[Job]) -> bool:
        if self._out_of_attempts(batch[0], batch[0].attempts - 1):
            self._record_failure(batch, "It was interrupted every time that it ran.")
            return True
        try:
            with STAGE_SECONDS.labels(step.task).time():
                self._run(step, batch)
        except UnavailableError as error:
            log.warning("a job must wait", task=step.task, cause=error.detail)
            with self._database.write() as tx:
                jobs.refund(tx, batch[0].lease)
                jobs.release(tx, batch[0].lease)
            return False
        except Exception as error:
            log.exception("a job failed", task=step.task, jobs=len(batch), job=batch[0].pk)
            # A foreign error's message may quote stored text.
            ours = isinstance(error, MemoryServiceError)
            self._record_failure(batch, str(error) if ours else type(error).__name__)
        return True

    def _run(self, step: JobStep, batch: Sequence[Job]) -> None:
        commit = step.run(batch)
        with self._database.write() as tx:
            spaces.lock(tx, {job.space for job in batch})
            versions = jobs.held_versions(tx, batch[0].lease)
            current = [job for job in batch if versions.get(job.pk) == job.version]
            commit(tx, BatchState(current, lost=[job for job in batch if job.pk not in versions]))
            jobs.refund(tx, batch[0].lease)
            jobs.release(tx, batch[0].lease)

    def _record_failure(self, batch: Sequence[Job], error: str) -> None:
        job, policy = batch[0], self._policy
        JOB_FAILURES.labels(job.task).inc()
        failed = self._out_of_attempts(job, job.attempts)
        delay = min(policy.backoff * 2 ** min(job.attempts - 1, 10), policy.longest_backoff)
        if len(batch) > 1:
            delay = timedelta(0)  # most are innocent, and each now runs alone
        with self._database.write() as tx:
            spaces.lock(tx, {job.space for job in batch})
            jobs.postpone(
                tx, batch, delay=policy.rest if failed else delay, error=error, failed=failed
            )
            jobs.release(tx, job.lease)

    def _out_of_attempts(self, job: Job, attempts: int) -> bool:
        """Say whether a job has used up its attempts. An erasure is never given up."""
        return attempts >= self._policy.attempts and job.task not in ERASING

    def _serve(self, lane: Sequence[JobStep], woken: threading.Event) -> None:
        while not self._stopping.is_set():
            woken.clear()
            try:
                busy = sum(map(self.work, lane))
            except Exception:
                log.exception("the worker could not take a job")
                busy = 0
            if not busy:
                woken.wait(_POLL_SECONDS)
            self._gather(lane[0].task)

    def _gather(self, task: Task) -> None:
        """While queries run, wait until the task's last batch in any lane began long enough ago."""
        while (left := self._began.get(task, 0) + _GATHER_SECONDS - time.monotonic()) > 0:
            if wait_for_queries(left):
                return

    def _repeat(self, periodic: PeriodicTask) -> None:
        while not self._stopping.wait(periodic.every.total_seconds()):
            try:
                periodic.run()
            except MemoryServiceError as error:
                log.warning("a periodic task must wait", task=periodic.name, cause=error.detail)
            except Exception:
                log.exception("a periodic task failed", task=periodic.name)

    def _wake(self, tasks: set[str]) -> None:
        for lane, woken in self._lanes:
            if any(step.task in tasks for step in lane):
                woken.set()
