"""Lists what redaction would replace in people's own files."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evals.cases import files
from evals.errors import EvalError
from memory_service.domain.errors import MemoryServiceError
from memory_service.importers.reading import read_file
from memory_service.importers.records import NewMemory
from memory_service.text.redaction import Redactor
from memory_service.text.redaction.spans import PLACEHOLDER, words_before


@dataclass(frozen=True, slots=True)
class Hit:
    """A replacement. `shown` is its placeholder and the redacted words before it."""

    where: str
    kind: str
    shown: str


def read_texts(path: Path) -> list[tuple[str, str]]:
    """Read each text and its place, from a file of recall cases or one that can be imported."""
    try:
        histories = files.load(path)
    except EvalError:
        return _imported_texts(path)
    return [(f"{each.id}, {turn.id}", turn.text) for each in histories for turn in each.turns]


def hits(redactor: Redactor, where: str, text: str) -> Iterator[Hit]:
    # Placeholders that are there already must not be counted.
    redacted, _ = redactor.text(PLACEHOLDER.sub("[…]", text))
    for found in PLACEHOLDER.finditer(redacted):
        shown = " ".join((words_before(redacted, found.start()) + found[0]).split())
        yield Hit(where, found[0].strip("[]").partition(":")[2], shown)


def _imported_texts(path: Path) -> list[tuple[str, str]]:
    try:
        with path.open("rb") as stream:
            records = read_file(str(path), stream)
            texts = [(r.where, r.draft.text) for r in records if isinstance(r, NewMemory)]
    except OSError as error:
        raise EvalError(f"Cannot read {path}: {error.strerror}.") from None
    except MemoryServiceError as error:
        raise EvalError(f"{path} is neither recall cases nor a file to import: {error}") from None
    if not texts:
        raise EvalError(f"{path} holds no turns or notes.")
    return texts
