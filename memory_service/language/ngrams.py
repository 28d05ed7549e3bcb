"""A text's runs of characters, hashed into a fixed number of buckets.

An embedding says mostly what a sentence is about. Its mood and person show in its small words and
its endings, and most of all in how it begins and ends, which is what these features hold.
"""

import unicodedata

import numpy as np
from numpy.typing import NDArray

_BITS = 16
BUCKETS = 2**_BITS

_READ_CHARS = 400  # half from each end of a longer text
_LONGEST_RUN = 5
_EDGE_CHARS = 12
_EDGE_WEIGHT = 0.15
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing; products wrap around
_POWERS = np.cumprod(np.full(2 * _EDGE_CHARS, _MULTIPLIER))


def hashed_ngrams(text: str) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The bucket and the weight of each run of characters, each opening and each ending."""
    if len(text) > _READ_CHARS:
        text = f"{text[: _READ_CHARS // 2]} {text[-_READ_CHARS // 2 :]}"
    plain = " ".join(unicodedata.normalize("NFKC", text).lower().replace("’", "'").split())
    codes = np.frombuffer(f" {plain} ".encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    runs = [codes * _MULTIPLIER]
    for length in range(1, _LONGEST_RUN):
        runs.append((runs[-1][:-1] + codes[length:]) * _MULTIPLIER)
    edge = min(len(codes), _EDGE_CHARS)
    openings = np.cumsum(codes[:edge] * _POWERS[:edge])
    endings = np.cumsum(codes[::-1][:edge] * _POWERS[-edge:])
    hashes = np.concatenate([*runs, openings * _MULTIPLIER, endings * _MULTIPLIER])
    weights = np.full(len(hashes), _EDGE_WEIGHT, np.float32)
    weights[: -2 * edge] = (len(hashes) - 2 * edge) ** -0.5
    return (hashes >> np.uint64(64 - _BITS)).astype(np.int64), weights
