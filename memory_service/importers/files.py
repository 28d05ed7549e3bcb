"""Lists the files in a folder or a zip, and says which of them to leave out."""

import os
import re
import zipfile
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from memory_service.domain.errors import InvalidError
from memory_service.importers import unreadable
from memory_service.importers.records import Skipped, SkippedFile

_NOT_THE_USERS = ("__MACOSX", "node_modules", "__pycache__")
_MARKS_AN_EXPORT = re.compile(
    r"conversations(-\d+)?\.(json|zip)|conversations__.*\.zip|archive_browser\.html", re.IGNORECASE
)
# What ChatGPT, Claude and Takeout put beside the history: copies of it, uploads and settings.
_BESIDE_AN_EXPORT = re.compile(
    r"(chat|report|archive_browser)\.html|file[-_][a-z\d]{20,}.*|(files|ads)__.*\.zip"
    r"|(users?|user_settings|projects|login_history|message_feedback|model_comparisons|shopping"
    r"|shared_conversations|group_chats|sora|(export_)?manifest(-.*)?)\.json",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Member:
    """A file in a folder or zip. `path` is its place there, and `size` is what it unpacks to."""

    path: str
    open: Callable[[], IO[bytes]]
    size: int = 0


def in_folder(folder: Path) -> list[Member]:
    """List the files under a folder. Links are not followed, since they can lead out of it."""
    members: list[Member] = []

    def add(path: Path, open_it: Callable[[], IO[bytes]]) -> None:
        members.append(Member(path.relative_to(folder).as_posix(), open_it))

    def report(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise error
        add(Path(error.filename), partial(_refuse, f"cannot be read: {error.strerror}"))

    for parent, folders, files in os.walk(folder, onerror=report):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        for path in (Path(parent, name) for name in files if not _is_hidden(name)):
            if path.is_symlink() or not path.is_file():
                add(path, partial(_refuse, "is a link or a device; import it by its own name"))
            else:
                add(path, partial(_open, path))
    return members


def in_zip(archive: zipfile.ZipFile) -> list[Member]:
    locked = partial(_refuse, "needs a password; unpack the zip first")
    return [
        Member(
            member.filename,
            locked if member.flag_bits & 1 else partial(archive.open, member),
            member.file_size,  # zipfile never gives more, so a false size gains nothing
        )
        for member in archive.infolist()
        if not member.filename.endswith("/")
        and not any(map(_is_hidden, PurePosixPath(member.filename).parts))
    ]


def choose(
    members: Sequence[Member], suffixes: Collection[str], prefix: str
) -> Iterator[Member | Skipped | SkippedFile]:
    """Yield, in order of name, each file that may be importable or else why it is left out."""
    paths = [PurePosixPath(member.path) for member in members]
    marks = [path for path in paths if _MARKS_AN_EXPORT.fullmatch(path.name)]
    exports = {folder for path in marks for folder in path.parents[:2]}  # it may be one level down
    for member in sorted(members, key=lambda member: member.path):
        path, name = PurePosixPath(member.path), prefix + member.path
        if _BESIDE_AN_EXPORT.fullmatch(path.name) and not exports.isdisjoint(path.parents):
            yield Skipped(name, "a file of the export that is not history", routine=True)
        elif path.suffix.lower() in suffixes:
            yield member
        elif (description := unreadable.by_name(name)) == unreadable.MEDIA:
            yield Skipped(name, "an image, a sound or a video", routine=True)
        else:
            yield SkippedFile(name, unreadable.explain(name, description))


class RefusedError(InvalidError):
    """A file cannot be opened. The message lacks only the file's name before it."""


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _refuse(reason: str) -> IO[bytes]:
    raise RefusedError(reason)


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != "..") or name in _NOT_THE_USERS
