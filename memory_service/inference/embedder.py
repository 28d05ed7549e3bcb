"""Turning text into vectors of unit length."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from memory_service.domain.memory import Memory, Span
from memory_service.inference.loading import load_model
from memory_service.inference.model import Model
from memory_service.text.chunking import Chunker

_NAME_CHARS = 24
_RESERVED_TOKENS = _NAME_CHARS + 8  # for the speaker's name and the special tokens
_QUERY_CHARS = 4000  # more than the model can see; it only saves tokenising the rest


class Embedder:
    """Embeds queries and passages. It is safe to share between threads."""

    def __init__(self, name: str, model: Model) -> None:
        self.name = name
        self.dimensions = model.info.width
        room = model.info.max_tokens - len(model.token_starts(model.info.passage_prefix))
        self.chunker = Chunker(model.token_starts, max(room - _RESERVED_TOKENS, room // 2))
        self._model = model
        self._states: dict[str, NDArray[np.float32]] | None = None

    def query(self, text: str) -> NDArray[np.float32]:
        """Embed a query, ahead of any passages. A long one is cut at its end."""
        vector: NDArray[np.float32] = _unit(self._model.run([text[:_QUERY_CHARS]]))[0]
        return vector

    def passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Embed passages at a low priority, one to a row."""
        if not texts:
            return np.empty((0, self.dimensions), np.float32)
        return _unit(self._model.run_passages(texts))

    def token_states(self, texts: Sequence[str], *, urgent: bool) -> list[NDArray[np.float32]]:
        """Give each text's tokens as an early layer sees them, without the two special tokens.

        It takes less than half the time of embedding. Only a ModernBERT can do it.
        """
        known = {} if self._states is None else self._states
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            computed = self._model.token_states(new, urgent=urgent)
            known.update(zip(new, (states[1:-1] for states in computed), strict=True))
        return [known[text] for text in texts]

    def keeping_states(self) -> Self:
        """Make a copy that computes each text's token states only once, for one batch of work."""
        kept = copy.copy(self)
        kept._states = {}
        return kept


def load_embedder(model: str, cache_dir: Path) -> Embedder:
    """Load a sentence-transformers model by name or folder, or raise `SetupError`."""
    return Embedder(model, load_model(model, "embed", cache_dir))


def passage_input(memory: Memory, span: Span) -> str:
    """Return the text to embed for a passage, with its speaker's name before it.

    People say "I", and are asked about by name.
    """
    passage = span.of(memory.text)
    return f"{memory.name[:_NAME_CHARS]}: {passage}" if memory.name else passage


def _unit(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.maximum(lengths, 1e-12), np.float32)
