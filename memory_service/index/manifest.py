"""The one small file that says which shard in a folder is the index."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from memory_service.index.protocol import Stamp

_NAME = "current.json"


@dataclass(frozen=True, slots=True)
class Manifest:
    """The name of a shard's folder, and what the shard was built with."""

    shard: str
    stamp: Stamp

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """Read a folder's manifest. Return None if the file is missing or garbled."""
        try:
            fields = json.loads((folder / _NAME).read_bytes())
            return cls(fields["shard"], Stamp(**fields["stamp"]))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def write(self, folder: Path) -> None:
        """Write the manifest atomically: a crash leaves either the old one or this one."""
        draft = folder / f"{_NAME}.new"
        draft.write_text(json.dumps(asdict(self)))
        sync(draft)
        draft.replace(folder / _NAME)
        sync(folder)


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of files, is on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
