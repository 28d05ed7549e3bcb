"""How many cores this process may use, and giving memory back."""

import ctypes
import math
import os
import sys
from contextlib import suppress
from pathlib import Path


def cores(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """Count the cores that this process may use, within its cgroup's quota.

    A container sees every core of its host, however small its quota.
    """
    visible = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # no such cgroup version, or a quota of "max"
            quota, period = map(int, " ".join((cgroup / f).read_text() for f in files).split())
            if quota > 0:
                return min(visible, math.ceil(quota / period))
    return visible


def release_freed_memory() -> None:
    """Give the system what glibc's allocator has freed but would keep."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
