import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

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


def test_after_postgresql_restarts_the_service_is_back_and_still_its_only_user(start, postgres):
    def has_claimed():
        with suppress(UnavailableError), live.database.read() as tx:
            locks = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"
            return tx.connection.exec_driver_sql(locks).first()

    with throwaway_postgres(postgres.programs) as server:
        live = start(database_url=(url := server.new_database()))
        space = live.space()
        server.crash()
        for response in (live.http.get("/readyz"), space.request("POST", "/notes", {"text": "x"})):
            assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        server.start()
        eventually(has_claimed)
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
