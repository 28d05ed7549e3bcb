"""What the process holds after many recalls.

Other tests' services run in this process too. Their idle workers poll, so any pool may grow at any
time, and each SQLite connection keeps up to 200 references to closed cursors. Neither is counted.
"""

import gc
import sys
import threading
import tracemalloc
from itertools import pairwise

import psutil
import pytest

from memory_service.store.database import SQLITE_POOL

ROUNDS, RECALLS = 4, 75
NOT_COUNTED = ["*/sqlalchemy/pool/*", "*/store/database.py", tracemalloc.__file__]


@pytest.fixture
def blocks():
    """Counts the blocks of memory that were allocated in the test and are still held."""

    def count():
        gc.collect()
        sys._clear_type_cache()  # which slowly fills with up to 4,096 copies of attributes' names
        filters = [tracemalloc.Filter(False, pattern) for pattern in NOT_COUNTED]
        return len(tracemalloc.take_snapshot().filter_traces(filters).traces)

    yield count
    tracemalloc.stop()


def descriptors_outside_pools(process, port):
    sqlite = [file for file in process.open_files() if "memory.db" in file.path]
    connected = [each for each in process.net_connections() if each.raddr]
    others = [each for each in connected if port not in (each.laddr.port, each.raddr.port)]
    return process.num_fds() - len(sqlite) - len(others)


def test_many_recalls_leak_no_threads_descriptors_or_memory_and_call_nobody(start, blocks):
    process = psutil.Process()
    earlier, service = set(process.net_connections()), start()
    space = service.space()
    space.note("The heron nests by the weir.")

    def recall(times):
        for number in range(times):
            space.recall(f"heron {number % 25}")

    def held():
        descriptors = descriptors_outside_pools(process, service.http.base_url.port)
        return threading.active_count(), descriptors, blocks()

    recall(25)
    tracemalloc.start()
    counts = [held()]
    for _ in range(ROUNDS):
        recall(RECALLS)
        counts.append(held())

    threads, descriptors, memory = zip(*counts, strict=True)
    assert threads[-1] <= threads[0] + 2
    assert descriptors[-1] <= descriptors[0] + 8
    # A leak grows in every round, and a cache only until it is full.
    assert min(after - before for before, after in pairwise(memory)) <= 2 * RECALLS
    log = str(service.settings.data_dir / "memory.db-wal")  # each connection opens it once
    assert 1 <= [file.path for file in process.open_files()].count(log) <= SQLITE_POOL
    opened = set(process.net_connections()) - earlier
    assert {connection.raddr.ip for connection in opened if connection.raddr} == {"127.0.0.1"}
