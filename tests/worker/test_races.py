"""What PostgreSQL lets happen at once, and SQLite's single writer does not."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from memory_service.domain.errors import UnavailableError
from memory_service.service.threads import FOR_A_SPACE
from memory_service.store import database, installation, jobs, memories, postgresql, spaces
from memory_service.worker.rebuild import Rebuilder
from tests.live import eventually, ok, paired


@pytest.fixture
def live(start, postgres):
    return start(worker=False, database_url=postgres.new_database())


def around_next(monkeypatch, module, name, *, before=lambda: None, after=lambda: None):
    original = getattr(module, name)

    def once(*arguments):
        monkeypatch.setattr(module, name, original)
        before()
        result = original(*arguments)
        after()
        return result

    monkeypatch.setattr(module, name, once)


def test_a_memory_edited_while_it_is_listed_is_not_left_out(live, monkeypatch):
    space = live.space()
    space.note("A heron.", id="n", wait=False)

    def edit():
        ok(space.request("PATCH", "/memories/n", {"text": "A stork."}))

    around_next(monkeypatch, memories, "by_pks", before=edit)
    assert [memory["id"] for memory in space.listed()] == ["n"]


def test_a_memory_indexed_just_before_a_rebuild_swaps_is_not_lost(live, embedder, monkeypatch):
    space = live.space()
    with live.database.write() as tx:
        installation.put(tx, "index_epoch", "another")

    def write():
        space.note("A heron.", id="n", wait=False)
        live.runtime.worker.drain()

    around_next(monkeypatch, jobs, "enqueue_everything", after=write)
    Rebuilder(live.database, live.index, paired(embedder)).ensure()
    live.runtime.worker.drain()
    assert space.recalled("heron") == ["n"]


def test_dropping_a_space_waits_for_a_job_that_is_committing_to_it(live):
    space = live.space()
    space.note("A heron.", wait=False)
    live.runtime.worker.drain()
    space.erase(wait=False)

    def someone_waits():
        with live.database.read() as tx:
            waits = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"
            return tx.connection.exec_driver_sql(f"{waits} AND wait_event_type = 'Lock'").first()

    with ThreadPoolExecutor() as pool, live.database.write() as tx:
        spaces.lock(tx, [1])
        pool.submit(live.runtime.worker.drain)
        eventually(someone_waits)
        # Had the drop taken the rows before the space, this would be a deadlock.
        tx.connection.exec_driver_sql("SELECT 1 FROM memories FOR UPDATE NOWAIT")
    assert space.get()["memories"] == 0


def test_a_process_that_freezes_while_it_holds_a_space_loses_it(live, monkeypatch):
    space = live.space()
    space.note("A heron.", wait=False)
    monkeypatch.setitem(postgresql._SESSION_SETTINGS, "idle_in_transaction_session_timeout", "1s")

    def freeze(frozen):
        with frozen.write() as tx:
            spaces.lock(tx, [1])
            space.note("A stork.", wait=False)

    url = live.settings.database_url.get_secret_value()
    with closing(database.Database.postgresql(url)) as frozen, pytest.raises(UnavailableError):
        freeze(frozen)
    assert len(space.listed()) == 2


def test_many_requests_queue_for_threads_and_leave_connections_free(live):
    space = live.space()
    space.note("A heron.", wait=False)

    def waiting():
        with live.database.read() as tx:
            waits = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            return tx.connection.exec_driver_sql(f"{waits} AND wait_event_type = 'Lock'").scalar()

    with ThreadPoolExecutor(30) as pool, live.database.write() as tx:
        spaces.lock(tx, [1])
        writes = [pool.submit(space.note, "A stork.", wait=False) for _ in range(30)]
        eventually(lambda: waiting() >= FOR_A_SPACE)
        ok(live.http.get("/healthz"))
        assert waiting() == FOR_A_SPACE
    assert len({write.result() for write in writes}) == 30
