"""What a group of heads is fitted on."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from evals.cases import History, load
from evals.errors import EvalError
from memory_service.domain.memory import Memory
from memory_service.domain.times import utc_now
from memory_service.language.heads import Floats

DATA_FOLDER = Path(__file__).with_name("data")


@dataclass(frozen=True, slots=True)
class Example:
    """A text and the right answers for it. A head that `labels` does not name ignores the text.

    The report scores each `source` with heads that were fitted without it.
    """

    text: str
    labels: Mapping[str, bool]
    source: str
    weight: float = 1.0


@dataclass(frozen=True, slots=True)
class Line:
    """A text with the name of its kind, and the file or collection that it came from."""

    text: str
    kind: str
    source: str


@dataclass(frozen=True, slots=True)
class Corpus:
    """The files that the command was given: labelled sentences, and histories by file name."""

    sentences: Sequence[Line] = ()
    histories: Mapping[str, Sequence[History]] = field(default_factory=dict)

    @classmethod
    def read(cls, paths: Sequence[Path]) -> Self:
        sentences: list[Line] = []
        histories = {}
        for path in paths:
            if labelled := _labelled_sentences(path):
                sentences += labelled
            else:
                histories[path.name.partition(".")[0]] = load(path)
        return cls(sentences, histories)


@dataclass(frozen=True, slots=True, kw_only=True)
class Group:
    """Heads that are fitted together, and saved as `name`.npz.

    `thresholds` names the heads, each with the chance from which the report counts a yes.
    `hidden` is the width of the layer over the vector; with 0, no vector is read. With
    `tokens`, the layer reads the states of the text's tokens in place of its vector.
    `derived` are chances that are worked out from the heads', which are reported but not fitted.
    """

    name: str
    thresholds: Mapping[str, float]
    examples: Callable[[Corpus], Sequence[Example]]
    hidden: int = 64
    ngrams: bool = True
    tokens: bool = False
    derived: Mapping[str, Callable[[Mapping[str, Floats]], Floats]] = field(default_factory=dict)


def written_lines(folder: str) -> Iterator[Line]:
    """The texts in a folder of `data/`, one a line, under headings such as `== kind`.

    A line's source is its file's name. Lines that begin with `//` are comments.
    """
    for path in sorted((DATA_FOLDER / folder).glob("*.txt")):
        kind = ""
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("== "):
                kind = line.removeprefix("== ")
            elif line and not line.startswith("//"):
                yield Line(line, kind, path.stem)


def said_by_user(text: str) -> Memory:
    return Memory(id="m", kind="message", role="user", text=text, created_at=utc_now())


def _labelled_sentences(path: Path) -> list[Line]:
    """Lines of `{"text", "label", "source"}`, or none if the file is of another kind."""
    if path.suffix != ".jsonl":
        return []
    try:
        rows = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
        if not rows or "label" not in rows[0]:
            return []
        return [Line(row["text"], row["label"], row["source"]) for row in rows]
    except (OSError, ValueError, TypeError) as error:
        raise EvalError(f"{path} cannot be read as JSON lines: {error}") from error
    except KeyError as error:
        raise EvalError(f"A sentence in {path} has no {error}.") from error
