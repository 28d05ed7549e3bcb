"""Reads a file of cases. Its layout, and whether it is gzipped, are told by its content."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import webencodings
from pydantic import ValidationError

from evals.cases import locomo, longmemeval
from evals.cases.history import History
from evals.errors import EvalError

BUILT_IN = Path(__file__).with_name("built_in.json")
CHATS = sorted(Path(__file__).with_name("chats").glob("*.jsonl"))
LOGS = sorted(Path(__file__).with_name("logs").glob("*.jsonl"))  # for fitting

_VALUE = re.compile(r"[^\s\ufeff\x1a]")  # files that were joined keep each part's byte order mark


def load(path: Path = BUILT_IN) -> list[History]:
    """Read the file's histories that have questions, in order."""
    histories: dict[str, History] = {}
    if "\0" in (text := _text(path)):
        raise EvalError(f"{path} is not UTF-8 text; save the file as UTF-8.")
    for place, item in _items(text, path):
        try:
            history = _history(item)
        except ValueError as error:
            raise EvalError(f"{place}: {_explain(error)}") from None
        if histories.setdefault(history.id, history) is not history:
            raise EvalError(f"{place}: an earlier history has the id {history.id!r} too.")
    if asked := [history for history in histories.values() if history.questions]:
        return asked
    raise EvalError(f"{path} holds no questions.")


def _text(path: Path) -> str:
    try:
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise EvalError(f"{path} is a damaged gzip file: {error}.") from None
    except OSError as error:
        raise EvalError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        return re.sub(r"\r\n?", "\n", webencodings.decode(data, "utf-8", "strict")[0])
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise EvalError(f"{path}, line {line}: not valid UTF-8; save the file as UTF-8.") from None


def _items(text: str, path: Path) -> Iterator[tuple[str, object]]:
    """Each top-level JSON value, or each item of a top-level array, with where it is."""
    decoder = json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while found := _VALUE.search(text, end):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        try:
            value, end = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise EvalError(
                f"{path}, line {line}: not valid JSON "
                f"({error.msg}: line {error.lineno}, column {error.colno})."
            ) from None
        except RecursionError:
            raise EvalError(f"{path}, line {line}: the JSON is nested too deeply.") from None
        if isinstance(value, list):
            yield from ((f"{path}, item {n}", item) for n, item in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def _history(item: object) -> History:
    match item:
        case {"turns": _}:
            return History.model_validate(item)
        case {"conversation": _, "qa": _} if isinstance(item, dict):
            return locomo.read(item)
        case {"haystack_sessions": _} if isinstance(item, dict):
            return longmemeval.read(item)
    raise ValueError(
        'expected an object with "id", "turns" and "questions", or a LoCoMo or LongMemEval item'
    )


def _explain(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return f"{error}."
    first = error.errors()[0]
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    message = first["msg"].removeprefix("Value error, ")
    if isinstance(value := first["input"], str | int | float):
        message += f" (found {value!r:.60})"
    return f"{where.lstrip('.')}: {message}." if where else f"{message}."
