"""The interface that the embedder and the reranker need of a model, whatever runs it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Task = Literal["embed", "rerank"]
Input = str | tuple[str, str]

# Where a ModernBERT's tokens' states are read: after five layers. There they still show the
# grammar of a sentence, which later layers give up for its subject.
STATES_MODULE = "layers.5.attn_norm"


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """A model's sizes, and the prefixes that it was trained with.

    `width` is the length of a row of output; `max_tokens` counts special tokens and prefix.
    """

    width: int
    max_tokens: int
    query_prefix: str = ""
    passage_prefix: str = ""


class Model(Protocol):
    """A transformer that turns each input into one row of numbers."""

    @property
    def info(self) -> ModelInfo: ...

    def token_starts(self, text: str) -> Sequence[int]:
        """Return the character offset of each token."""

    def run(self, inputs: Sequence[Input]) -> NDArray[np.float32]:
        """Compute a row for each query, or pair of query and passage, as soon as possible."""

    def run_passages(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Compute a row for each passage, at a lower priority than `run`."""

    def token_states(self, texts: Sequence[str], *, urgent: bool) -> list[NDArray[np.float32]]:
        """Compute for each text the output of `STATES_MODULE`, with a row for each token."""
