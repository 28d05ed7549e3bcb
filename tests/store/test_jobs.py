from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from memory_service.store import backlog, jobs

MINUTE, LAPSED = timedelta(minutes=1), timedelta(seconds=-1)


def enqueue(database, space, subjects, task="keywords"):
    with database.write() as tx:
        jobs.enqueue(tx, task, space, subjects)


def claim(database, task="keywords", limit=10, after_space=0, lease=MINUTE):
    with database.write() as tx:
        return jobs.claim(tx, task, limit=limit, after_space=after_space, lease=lease)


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


def test_embedding_waits_for_a_crowd_of_keyword_jobs_but_not_for_ever(database, monkeypatch):
    enqueue(database, 1, range(jobs.CROWD + 1))
    enqueue(database, 1, range(100, 130), "embed")
    enqueue(database, 2, [200], "embed")
    assert [job.space for job in claim(database, "embed")] == [2]
    assert claim(database, "embed") == []
    later = jobs.utc_now() + 2 * MINUTE
    monkeypatch.setattr(jobs, "utc_now", lambda: later)
    assert {job.space for job in claim(database, "embed")} == {1}


def test_an_interrupted_job_resumes_alone_and_its_old_holder_cannot_finish_it(database):
    enqueue(database, 1, range(3))
    stale = claim(database, lease=LAPSED)
    (resumed,) = claim(database)
    assert resumed.attempts == 2
    with database.write() as tx:
        jobs.finish(tx, stale[:1])
        assert backlog.pending(tx, 1) == 3


def test_a_renewed_lease_holds(database):
    enqueue(database, 1, [1])
    (job,) = claim(database, lease=LAPSED)
    with database.write() as tx:
        jobs.renew(tx, [job.lease], MINUTE)
    assert claim(database) == []


def test_a_removal_waits_for_the_running_job_and_outlives_it(database):
    enqueue(database, 1, [7])
    running = claim(database)
    enqueue(database, 1, [7], "remove")
    assert claim(database, "remove") == []
    with database.write() as tx:
        jobs.finish(tx, running)
        jobs.release(tx, running[0].lease)
    assert [job.subject for job in claim(database, "remove")] == [7]
