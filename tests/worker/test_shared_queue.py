"""Several real processes on one PostgreSQL queue."""

import select
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from memory_service.store import jobs
from memory_service.store.database import Database
from memory_service.store.migrations import migrate
from tests.live import eventually

PROGRAM = Path(__file__).with_name("queue_worker.py")


class Queue:
    def __init__(self, url, stack):
        self.url, self.stack = url, stack
        self.database = stack.enter_context(closing(Database.postgresql(url)))
        with self.database.write() as tx:
            tx.connection.exec_driver_sql("CREATE TABLE done (subject int, pid int)")

    def worker(self, lease=600):
        command = [sys.executable, "-P", PROGRAM, self.url, str(lease)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = self.stack.enter_context(subprocess.Popen(command, **pipes))
        self.stack.callback(process.kill)
        return process

    def fill(self, count):
        migrate(self.database)
        with self.database.write() as tx:
            jobs.enqueue(tx, "keywords", 1, range(count))

    def rows(self, query):
        with self.database.read() as tx:
            return tx.connection.exec_driver_sql(query).all()

    def done(self, count):
        eventually(lambda: len(self.rows("SELECT 1 FROM done")) >= count)
        return self.rows("SELECT subject, pid FROM done ORDER BY subject")


@pytest.fixture
def queue(postgres):
    with ExitStack() as stack:
        yield Queue(postgres.new_database(), stack)


def held_by(worker):
    assert select.select([worker.stdout], [], [], 120)[0], "it took no job"
    return [int(subject) for subject in worker.stdout.readline().split()]


def release(worker):
    print(file=worker.stdin, flush=True)


def test_processes_that_start_at_once_migrate_once_and_do_each_job_once(queue):
    waiting = (
        "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
        "AND wait_event = 'advisory'"
    )
    with queue.database.write() as tx:
        tx.lock_setup()  # a starting gate
        workers = [queue.worker() for _ in range(3)]
        eventually(lambda: len(queue.rows(waiting)) == 3, seconds=120)
    queue.fill(150)
    assert len({subject for worker in workers for subject in held_by(worker)}) == 15

    with queue.database.write() as tx:  # without SKIP LOCKED, every worker would wait here
        tx.connection.exec_driver_sql("SELECT 1 FROM jobs WHERE subject = 20 FOR UPDATE")
        for worker in workers:
            release(worker)
        queue.done(149)
    subjects, pids = zip(*queue.done(150), strict=True)
    assert subjects == tuple(range(150))
    assert set(pids) == {worker.pid for worker in workers}


def test_a_killed_workers_job_passes_on_and_a_stale_workers_result_does_not_count(queue):
    queue.fill(1)
    killed = queue.worker(lease=1)
    assert held_by(killed) == [0]
    stale = queue.worker(lease=1)
    killed.kill()
    assert held_by(stale) == [0]

    with queue.database.write() as tx:
        jobs.release_all(tx)  # as when a lease runs out
    last = queue.worker()
    assert held_by(last) == [0]
    stale.communicate("\n", timeout=120)  # it commits, and then exits
    assert (stale.returncode, queue.done(0)) == (0, [])
    release(last)
    assert queue.done(1) == [(0, last.pid)]
