"""Heads: small fitted models, each of which answers one yes-or-no question about a text.

The heads of a group are fitted together and share one file of weights. A head's log-odds are the
sum of a one-layer network over the text's vector and a linear model of its hashed n-grams.

A vector says mostly what a text is about. A group that must tell "Write a poem" from "I wrote a
poem" reads the states of the text's tokens instead: its layer runs on each token, and is pooled.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from memory_service.inference.embedder import Embedder, load_embedder
from memory_service.language.ngrams import hashed_ngrams

HEADS_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
WEIGHTS_FOLDER = Path(__file__).with_name("weights")
# Tokens are pooled four ways: their mean, their maximum, and the mean of this many at each end.
POOLS, END_TOKENS = 4, 2

Floats = NDArray[np.float32]
_ARRAYS = ("hidden", "hidden_bias", "output", "bias", "ngrams")


@dataclass(frozen=True, slots=True, kw_only=True)
class Heads:
    """One group's weights. `output`, `bias` and `ngrams` have a column for each of `names`.

    `hidden` is empty in a group that reads no vectors, and `ngrams` in one that reads no n-grams.
    """

    names: tuple[str, ...]
    hidden: Floats
    hidden_bias: Floats
    output: Floats
    bias: Floats
    ngrams: Floats

    @classmethod
    def read(cls, path: Path) -> Self:
        with np.load(path) as saved:
            arrays = {name: saved[name].astype(np.float32) for name in _ARRAYS}
            return cls(names=tuple(saved["names"].tolist()), **arrays)

    def save(self, path: Path) -> None:
        arrays = {name: getattr(self, name).astype(np.float16) for name in _ARRAYS}
        np.savez_compressed(path, names=np.array(self.names), **arrays)

    def chances(self, texts: Sequence[str], vectors: Floats | None = None) -> dict[str, Floats]:
        """For each head, the chance of a yes for each text. `vectors` are `HEADS_MODEL`'s."""
        if not self.hidden.size:
            return self._chances(texts, np.empty((len(texts), 0), np.float32))
        if vectors is None:
            raise ValueError(f"The heads {self.names} read vectors, and were given none.")
        return self._chances(texts, self._layer(vectors))

    def token_chances(self, texts: Sequence[str], states: Sequence[Floats]) -> dict[str, Floats]:
        """The same, for a group that reads `Embedder.token_states`. No text may be empty."""
        pooled = np.empty((len(texts), len(self.output)), np.float32)
        for row, units in enumerate(map(self._layer, states)):
            ends = units[:END_TOKENS].mean(axis=0), units[-END_TOKENS:].mean(axis=0)
            pooled[row] = np.concatenate([units.mean(axis=0), units.max(axis=0), *ends])
        return self._chances(texts, pooled)

    def _layer(self, rows: Floats) -> Floats:
        return np.maximum(rows @ self.hidden + self.hidden_bias, 0)

    def _chances(self, texts: Sequence[str], units: Floats) -> dict[str, Floats]:
        odds = units @ self.output + self.bias
        if self.ngrams.size:
            for row, (buckets, weights) in enumerate(map(hashed_ngrams, texts)):
                odds[row] += weights @ self.ngrams[buckets]
        chances = ((1 + np.tanh(odds / 2)) / 2).astype(np.float32)
        return dict(zip(self.names, chances.T, strict=True))


@cache
def load_heads(group: str) -> Heads:
    """The group's weights, as the package carries them."""
    return Heads.read(WEIGHTS_FOLDER / f"{group}.npz")


def heads_version(*groups: str) -> int:
    """A positive 31-bit number that changes when any of these groups is fitted again."""
    files = b"".join((WEIGHTS_FOLDER / f"{group}.npz").read_bytes() for group in groups)
    return crc32(files) >> 1 or 1


@cache
def load_heads_embedder(cache_dir: Path) -> Embedder:
    """Load the heads' model, once in a process."""
    return load_embedder(HEADS_MODEL, cache_dir)
