"""A disk that can be filled without touching the machine's own."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil


@dataclass(frozen=True, slots=True)
class Disk:
    """A small tmpfs where this user may mount one. Elsewhere, a plain folder."""

    folder: Path
    mounted: bool

    @property
    def mechanism(self) -> str:
        return "a full tmpfs" if self.mounted else "a file size limit of 0"

    @contextmanager
    def full(self, writers: Callable[[], Sequence[psutil.Process]]) -> Iterator[None]:
        if not self.mounted:
            _limit_file_size(writers(), 0)
            yield
            _limit_file_size(writers(), None)
            return
        filler = self.folder / "filler"
        with filler.open("wb") as file:
            size = 0
            while free := shutil.disk_usage(self.folder).free:
                with suppress(OSError):  # the service took some of it first
                    os.posix_fallocate(file.fileno(), size, free)
                    size += free
        yield
        filler.unlink()


@contextmanager
def small_disk() -> Iterator[Disk]:
    with TemporaryDirectory(prefix="memory-faults-") as folder:
        mount = ["mount", "-t", "tmpfs", "-o", "size=400m,mode=700", "memory-faults", folder]
        mounted = subprocess.run(mount, capture_output=True).returncode == 0
        try:
            yield Disk(Path(folder), mounted)
        finally:
            if mounted:
                subprocess.run(["umount", "--lazy", folder], check=True)


def _limit_file_size(processes: Sequence[psutil.Process], size: int | None) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            _, most = process.rlimit(psutil.RLIMIT_FSIZE)
            process.rlimit(psutil.RLIMIT_FSIZE, (most if size is None else size, most))
