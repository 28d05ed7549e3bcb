"""Prepares the folder that reports are written to."""

from pathlib import Path
from tempfile import TemporaryFile

from evals.errors import EvalError

DEFAULT_FOLDER = Path("eval-results")


def make_folder(folder: Path) -> None:
    """Create the folder, and check that it can be written to.

    Call it before measuring, so that a long run cannot end with nowhere to write.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise EvalError(f"Cannot write in {folder}: {error.strerror}. Pass --out.") from None
