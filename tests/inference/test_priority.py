from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import pytest

from memory_service.inference import priority
from memory_service.inference.priority import as_query, between_queries, is_only_work, spare_core
from tests.live import eventually


def test_a_long_loop_waits_for_a_query_to_end_however_it_ends(monkeypatch):
    monkeypatch.setattr(priority, "_PATIENCE_SECONDS", 60)
    seen = []

    def failing_query():
        with as_query():
            pool.submit(lambda: [seen.append(item) for item in between_queries(range(100))])
            eventually(lambda: len(seen) >= priority._FEW)
            assert len(seen) == priority._FEW
            raise LookupError

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(LookupError):
            failing_query()
        eventually(lambda: len(seen) == 100)


def test_a_query_that_never_ends_does_not_stop_a_loop():
    with as_query():
        assert list(between_queries(range(10_000))) == list(range(10_000))


def test_a_query_takes_a_core_from_background_work_but_never_the_last():
    def work():
        with spare_core(2):
            return "ran"

    with ThreadPoolExecutor(1) as pool, ExitStack() as queries:
        queries.enter_context(as_query())
        queries.enter_context(as_query())
        assert priority._queries == 1
        with spare_core(2):
            assert not is_only_work()
            second = pool.submit(work)
            assert not wait([second], timeout=0.05).done
            queries.close()
            assert second.result(timeout=20) == "ran"
