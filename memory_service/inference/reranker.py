"""The cross-encoder, which is loaded on first use and is never waited for long."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path

import numpy as np
import structlog
from numpy.typing import NDArray

from memory_service.domain.errors import SetupError, UnavailableError
from memory_service.inference.loading import load_model
from memory_service.inference.model import Model

_QUERY_CHARS = 400
_RELOAD_SECONDS = 60

log = structlog.get_logger()


class Reranker:
    """Scores passages against a query with a cross-encoder.

    Safe to share between threads. Calls take turns, since each one uses every core.
    """

    def __init__(self, model: str, cache_dir: Path, *, deadline: float = 5.0) -> None:
        self._name = model
        self._cache_dir = cache_dir
        self._deadline = deadline
        self._turn = threading.Lock()
        self._model: Model | None = None
        self._next_load = 0.0

    def scores(self, query: str, passages: Sequence[str]) -> NDArray[np.float32]:
        """Return a logit for each passage.

        Past the deadline it raises `UnavailableError`. A load that is under way goes on, so that a
        later call succeeds.
        """
        pairs = [(query[:_QUERY_CHARS], passage) for passage in passages]
        result: Future[NDArray[np.float32]] = Future()
        threading.Thread(target=self._work, args=(pairs, result), daemon=True).start()
        try:
            return result.result(self._deadline)
        except TimeoutError:
            result.cancel()
            raise UnavailableError(f"The reranker took over {self._deadline:g} s.") from None
        except Exception as error:
            raise UnavailableError(f"The reranker failed: {type(error).__name__}.") from error

    def load(self) -> Model:
        """Load the model now, however long that takes. Raises `SetupError` if it won't."""
        if self._model is None:
            if time.monotonic() < self._next_load:
                raise SetupError(f"The model {self._name} failed to load a moment ago.")
            try:
                self._model = load_model(self._name, "rerank", self._cache_dir)
            except SetupError as error:
                self._next_load = time.monotonic() + _RELOAD_SECONDS
                log.error("the reranker will not load", cause=error.detail)
                raise
        return self._model

    def _work(self, pairs: list[tuple[str, str]], result: Future[NDArray[np.float32]]) -> None:
        if not self._turn.acquire(timeout=self._deadline):
            return
        try:
            if result.set_running_or_notify_cancel():
                result.set_result(self.load().run(pairs)[:, -1])
        except Exception as error:
            result.set_exception(error)
        finally:
            self._turn.release()
