from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from memory_service.domain.times import utc_now
from memory_service.store import backlog, jobs
from memory_service.worker.leases import LOOKS, Leases

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)


def enqueue(database, space, subjects, task="keywords"):
    with database.write() as tx:
        jobs.enqueue(tx, task, space, subjects)


def claim(database, task="keywords", limit=10, after_space=0):
    with database.write() as tx:
        return jobs.claim(tx, task, limit=limit, after_space=after_space)


def look(times, *workers):
    for _ in range(times):
        for leases in workers:
            leases.look()


@pytest.fixture
def step_clock(monkeypatch):
    return lambda by: monkeypatch.setattr(jobs, "utc_now", lambda: utc_now() + by)


def test_racing_workers_never_share_a_job(database):
    enqueue(database, 1, range(300))

    def take_all(_):
        return [job.subject for batch in iter(lambda: claim(database), []) for job in batch]

    with ThreadPoolExecutor(4) as pool:
        assert sorted(s for taken in pool.map(take_all, range(4)) for s in taken) == [*range(300)]


def test_spaces_take_turns(database):
    enqueue(database, 1, range(100))
    enqueue(database, 2, [100])
    assert {job.space for job in claim(database)} == {1}
    assert [job.space for job in claim(database, after_space=1)] == [2]
    assert {job.space for job in claim(database, after_space=2)} == {1}


def test_embedding_waits_for_a_crowd_of_keyword_jobs_but_not_for_ever(database, step_clock):
    enqueue(database, 1, range(jobs.CROWD + 1))
    enqueue(database, 1, range(100, 130), "embed")
    enqueue(database, 2, [200], "embed")
    assert [job.space for job in claim(database, "embed")] == [2]
    assert claim(database, "embed") == []
    step_clock(2 * MINUTE)
    assert {job.space for job in claim(database, "embed")} == {1}


def test_an_interrupted_job_resumes_alone_and_its_old_holder_cannot_finish_it(database):
    enqueue(database, 1, range(3))
    stale = claim(database)
    look(LOOKS + 1, Leases(database))
    (resumed,) = claim(database)
    assert resumed.attempts == 2
    with database.write() as tx:
        jobs.finish(tx, stale[:1])
        assert backlog.pending(tx, 1) == 3


def test_a_lease_lasts_as_long_as_it_is_renewed_whatever_the_clock_does(database, step_clock):
    enqueue(database, 1, [1])
    (job,) = claim(database)
    holder, other = Leases(database), Leases(database)
    holder.held.add(job.lease)
    for step in (DAY, -DAY):
        step_clock(step)
        look(LOOKS + 1, other, holder)
        assert claim(database) == []
    look(LOOKS, other)  # the holder has died
    assert claim(database) == []
    look(1, other)
    assert [job.subject for job in claim(database)] == [1]


def test_a_clock_that_is_set_back_holds_up_no_job(database, step_clock):
    for subject, delay, failed in ((1, MINUTE / 2, False), (2, 10 * MINUTE, True)):
        enqueue(database, 1, [subject], "review")
        batch = claim(database, "review")
        with database.write() as tx:
            jobs.postpone(tx, batch, delay=delay, error="It failed.", failed=failed)
            jobs.release(tx, batch[0].lease)
            jobs.request(tx, "review", 1, subject)
    assert claim(database, "review") == []
    enqueue(database, 1, [3])
    step_clock(-MINUTE / 4)
    assert [job.subject for job in claim(database)] == [3]
    step_clock(-DAY)
    with database.write() as tx:
        jobs.request(tx, "review", 1, 2)
    assert [job.subject for _ in range(2) for job in claim(database, "review")] == [1, 2]


def test_a_removal_waits_for_the_running_job_and_outlives_it(database):
    enqueue(database, 1, [7])
    running = claim(database)
    enqueue(database, 1, [7], "remove")
    assert claim(database, "remove") == []
    with database.write() as tx:
        jobs.finish(tx, running)
        jobs.release(tx, running[0].lease)
    assert [job.subject for job in claim(database, "remove")] == [7]
