"""A disk that can be filled without touching the machine's own."""

import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from evals.errors import EvalError

_SIZE = 1024**3  # only what is used takes memory


@dataclass(frozen=True, slots=True)
class Disk:
    """A tmpfs of its own where this user may mount one. Elsewhere, a plain folder."""

    folder: Path
    mounted: bool

    @property
    def mechanism(self) -> str:
        return "a full tmpfs" if self.mounted else "a file size limit of 0"

    @contextmanager
    def full(self, writers: Callable[[], Sequence[psutil.Process]]) -> Iterator[None]:
        """Make writes fail until the block ends."""
        if self.mounted:
            self._resize(lambda: shutil.disk_usage(self.folder).used)
            yield
            self._resize(lambda: _SIZE)
        else:
            _limit_file_size(writers(), 0)
            yield
            _limit_file_size(writers(), None)

    def _resize(self, size: Callable[[], int]) -> None:
        """Resize the tmpfs, retrying because a shrink fails if the service just wrote more."""
        if not any(_mount("-o", f"remount,size={size()}", self.folder) for _ in range(100)):
            raise EvalError(f"The tmpfs at {self.folder} cannot be resized.")


@contextmanager
def small_disk() -> Iterator[Disk]:
    with TemporaryDirectory(prefix="memory-faults-") as folder:
        mounted = _mount("-t", "tmpfs", "-o", f"size={_SIZE},mode=700", "memory-faults", folder)
        try:
            yield Disk(Path(folder), mounted)
        finally:
            if mounted:
                subprocess.run(["umount", "--lazy", folder], check=True)


def _mount(*arguments: str | Path) -> bool:
    if (program := shutil.which("mount")) is None:
        return False
    return subprocess.run([program, *arguments], capture_output=True).returncode == 0


def _limit_file_size(processes: Sequence[psutil.Process], size: int | None) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            _, most = process.rlimit(psutil.RLIMIT_FSIZE)
            process.rlimit(psutil.RLIMIT_FSIZE, (most if size is None else size, most))
