"""Names the space of the project in which a coding agent works."""

import os
import re
from hashlib import blake2b
from pathlib import Path

_WORKTREE = re.compile(r"gitdir: (.+)[/\\]\.git[/\\]worktrees[/\\][^/\\]+")


def space_for(folder: Path) -> str:
    """Join the project's name to a hash of its path, so that two called `api` stay apart."""
    root = _root_of(folder.resolve())
    name = re.sub(r"[^\w.-]+", "-", root.name).strip(".-")[:60] or "project"
    return f"{name}-{blake2b(os.fsencode(root), digest_size=4).hexdigest()}"


def _root_of(folder: Path) -> Path:
    """Find the repository that a folder is in, since an agent changes folders as it works.

    All of a repository's worktrees are one project. A repository of the home folder is none.
    """
    for parent in (folder, *folder.parents):
        git = parent / ".git"
        if parent == Path.home():
            break
        if git.is_file() and (main := _WORKTREE.match(os.fsdecode(git.read_bytes()))):
            return (parent / main[1]).resolve()
        if git.exists():
            return parent
    started_in = Path(os.environ.get("CLAUDE_PROJECT_DIR") or folder).resolve()
    return started_in if folder.is_relative_to(started_in) else folder
