"""The two models that embed every passage.

No one small model does both jobs. The default of `MEMORY_EMBEDDING_MODEL` is the better at matching
an English question with its answer. The multilingual model is the better at matching a task with a
taste that should shape it, and the heads read its vectors. So the index keeps both vectors end to
end, and a query chooses between them by how it weighs its own two parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from memory_service.inference.embedder import Embedder
from memory_service.language.heads import HEADS_MODEL, Floats, load_heads_embedder
from memory_service.text.chunking import Chunker


@dataclass(frozen=True, slots=True)
class Embedders:
    """The owner's `chosen` model and the `multilingual` one, which may be the same object."""

    chosen: Embedder
    multilingual: Embedder

    @classmethod
    def beside(cls, chosen: Embedder, cache_dir: Path) -> Self:
        """Pair a model with the multilingual one, which is loaded unless it is that model."""
        return cls(chosen, chosen if chosen.name == HEADS_MODEL else load_heads_embedder(cache_dir))

    @property
    def models(self) -> list[Embedder]:
        """The different models, in the order of their parts of a vector."""
        return list(dict.fromkeys([self.multilingual, self.chosen]))

    @property
    def dimensions(self) -> int:
        return sum(model.dimensions for model in self.models)

    @property
    def chunker(self) -> Chunker:
        """Counts the multilingual model's tokens, which are about as long in every script."""
        room = min(model.chunker.max_tokens for model in self.models)
        return replace(self.multilingual.chunker, max_tokens=room)

    def passages(self, texts: Sequence[str]) -> tuple[Floats, Floats]:
        """Give the passages' vectors for the index, and the multilingual model's for the heads."""
        parts = [model.passages(texts) for model in self.models]
        return np.hstack(parts) / np.float32(len(parts) ** 0.5), parts[0]
