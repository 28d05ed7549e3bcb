import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from evals.postgres import throwaway_postgres
from memory_service.domain.errors import UnavailableError
from memory_service.store.database import Database
from tests.live import eventually, ok


def test_the_service_starts_and_takes_writes_while_qdrant_is_down(start, deaf):
    live = start(qdrant_url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
    space = live.space()
    space.note("A heron.", wait=False)
    recall = space.request("POST", "/recall", {"query": "heron"})
    assert (recall.status_code, "Retry-After" in recall.headers) == (503, True)
    assert ok(live.http.get("/readyz"))["degraded"] == ["index"]
    assert space.get()["pending"] == 1


def test_only_one_caller_waits_for_a_database_that_does_not_answer(deaf):
    url = f"postgresql://x@127.0.0.1:{deaf.getsockname()[1]}/x?connect_timeout=60"

    def cause():
        with pytest.raises(UnavailableError) as raised, database.read():
            pass
        return raised.value.detail

    with closing(Database.postgresql(url)) as database, ThreadPoolExecutor() as pool:
        assert "refused" in cause()
        deaf.listen()
        waiting = pool.submit(cause)
        with deaf.accept()[0], deaf:
            assert "cannot be reached" in cause()
            assert not waiting.done()


def ask(url, query):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(query)
        return cursor.fetchone() if cursor.description else None


def is_claimed(url):
    return ask(url, "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'")


def test_after_a_failover_the_service_leaves_the_read_only_server_for_the_new(start, postgres):
    with throwaway_postgres(postgres.programs) as old:
        old_url = old.new_database()
        with old.standby() as new:
            new_url = old_url.replace(f":{old.port}/", f":{new.port}/")
            both = old_url.replace("@", f"@127.0.0.1:{new.port},")  # the standby comes first
            live = start(database_url=both, worker=False)
            space = live.space()
            before = space.note("A heron.", wait=False)
            (written,) = ask(old_url, "SELECT pg_current_wal_flush_lsn()")
            eventually(lambda: ask(new_url, f"SELECT pg_last_wal_replay_lsn() >= '{written}'")[0])
            with live.database.read(), live.database.read(), live.database.read():
                pass  # several connections to the old server are now in the pool

            ask(old_url, "ALTER SYSTEM SET default_transaction_read_only = on")
            old.run("pg_ctl", "reload", "-D", "data")
            eventually(lambda: ask(old_url, "SHOW transaction_read_only") == ("on",))
            new.run("pg_ctl", "promote", "-w", "-D", "data")
            refused = space.request("POST", "/notes", {"text": "An egret."})
            assert (refused.status_code, "read-only" in refused.text) == (503, True)
            after = [space.note("An egret.", wait=False) for _ in range(3)]

            live.runtime.worker.start()
            eventually(lambda: is_claimed(new_url) and not space.get()["pending"])
            assert [each["id"] for each in space.listed()] == [before, *after]
            assert space.recalled("heron")[0] == before
            start.stop_all()


def test_after_postgresql_restarts_the_service_is_back_and_still_its_only_user(start, postgres):
    with throwaway_postgres(postgres.programs) as server:
        live = start(database_url=(url := server.new_database()))
        space = live.space()
        server.crash()
        for response in (live.http.get("/readyz"), space.request("POST", "/notes", {"text": "x"})):
            assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        server.start()
        eventually(lambda: is_claimed(url))
        assert [space.note("A heron.")] == space.recalled("heron")
        with closing(Database.postgresql(url)) as second:
            assert not second.claim(alone=True)
        start.stop_all()


def test_a_log_that_cannot_be_written_raises_nothing():
    program = (
        "import structlog; from memory_service.server.logs import configure_logs;"
        "configure_logs('json'); log = structlog.get_logger();"
        "log.info('a'); log.warning('b'); log.error('c'); log.exception('d'); print('alive')"
    )
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as broken:
        ran = subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=broken)
    assert ran.stdout == b"alive\n"
