"""Where reports are written."""

from pathlib import Path
from tempfile import TemporaryFile

from evals.errors import EvalError

DEFAULT_FOLDER = Path("eval-results")


def make_folder(folder: Path) -> None:
    """Called before measuring, so that a long run cannot end with nowhere to write."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise EvalError(f"Cannot write in {folder}: {error.strerror}. Pass --out.") from None
