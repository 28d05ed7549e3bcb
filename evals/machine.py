"""Describes the hardware that a figure was measured on."""

import platform
import re
from contextlib import suppress
from pathlib import Path

from memory_service.inference.cpu import cores


def machine() -> str:
    processor = platform.processor() or platform.machine()
    with suppress(OSError):
        if named := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            processor = named[1]
    return f"{cores()} cores of {processor}, {platform.system()}"
