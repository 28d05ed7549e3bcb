"""A model whose outputs are kept on disk, since embedding is nearly all the time of a fit."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from hashlib import blake2b
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from memory_service.inference.model import Input, Model

T = TypeVar("T", bound=Input)


class CachedModel:
    def __init__(self, name: str, model: Model, path: Path) -> None:
        self.info = model.info
        self._name, self._model, self._path = name, model, path

    def token_starts(self, text: str) -> Sequence[int]:
        return self._model.token_starts(text)

    def run(self, inputs: Sequence[Input]) -> NDArray[np.float32]:
        return self._through("Q\0", inputs, self._model.run)

    def run_passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return self._through("", texts, self._model.run_passages)

    def token_states(self, texts: Sequence[str], *, urgent: bool) -> list[NDArray[np.float32]]:
        return self._model.token_states(texts, urgent=urgent)

    def _through(
        self, use: str, inputs: Sequence[T], run: Callable[[list[T]], NDArray[np.float32]]
    ) -> NDArray[np.float32]:
        keys = {
            item: blake2b(f"{self._name}\0{use}{item}".encode(), digest_size=16).digest()
            for item in inputs
        }
        with closing(sqlite3.connect(self._path, timeout=60)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
            rows = {
                item: np.frombuffer(blob, np.float32)
                for item, key in keys.items()
                for (blob,) in db.execute("SELECT vector FROM vectors WHERE key = ?", (key,))
            }
            if missing := [item for item in keys if item not in rows]:
                rows.update(zip(missing, run(missing), strict=True))
                fresh = [(keys[item], rows[item].tobytes()) for item in missing]
                db.executemany("REPLACE INTO vectors VALUES (?, ?)", fresh)
        return np.array([rows[item] for item in inputs])
