import os
import sys
import threading

import pytest

from memory_service.inference.cpu import background_pool, cores


@pytest.mark.parametrize(
    ("files", "limited"),
    [
        ({"cpu.max": "50000 100000\n"}, True),
        ({"cpu.max": "max 100000\n"}, False),
        ({"cpu/cpu.cfs_quota_us": "100000\n", "cpu/cpu.cfs_period_us": "100000\n"}, True),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, False),
    ],
)
def test_a_quota_limits_the_cores(tmp_path, files, limited):
    visible = cores(tmp_path)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cores(tmp_path) == (1 if limited else visible)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux gives a thread its own priority")
def test_only_the_pools_threads_give_way():
    def niceness():
        return os.getpriority(os.PRIO_PROCESS, threading.get_native_id())

    before = niceness()
    with background_pool(1) as pool:
        assert pool.submit(niceness).result() == min(19, before + 10)
    assert niceness() == before
