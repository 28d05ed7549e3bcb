"""Shows an import's progress: a bar on a terminal, or an occasional line in a log."""

import os
import sys
import time
from collections.abc import Generator, Iterable
from contextlib import nullcontext
from typing import IO, TypeVar

from rich.console import Console
from rich.progress import Progress

from memory_service.cli.terminal import tell

T = TypeVar("T")

_SECONDS_BETWEEN_LINES = 10


def with_progress(records: Iterable[T], stream: IO[bytes] | None) -> Generator[T, None, None]:
    """Pass on `records`, showing how much of `stream` has been read. A folder has no stream."""
    size = os.fstat(stream.fileno()).st_size if stream and stream.seekable() else 0
    on_terminal, told_at = sys.stderr.isatty(), time.monotonic()
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    with bar if on_terminal else nullcontext():
        task = bar.add_task("Importing", total=size or None)
        for number, record in enumerate(records, 1):
            done = stream.tell() if stream and size else 0
            bar.update(task, completed=done, description=f"Importing record {number:,}")
            if not on_terminal and time.monotonic() - told_at >= _SECONDS_BETWEEN_LINES:
                tell(f"Importing record {number:,}" + (f" ({done / size:.0%})" if size else ""))
                told_at = time.monotonic()
            yield record
