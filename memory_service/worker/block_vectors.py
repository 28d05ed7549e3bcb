"""Keeping the vectors of scratchpad blocks, so that a change embeds only what is new.

Each change stores a block anew, but after an append all its passages except the last are the same.
"""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Sequence
from datetime import timedelta
from hashlib import blake2b

import numpy as np

from memory_service.language.embedders import Embedders
from memory_service.language.heads import Floats
from memory_service.worker.runner import PeriodicTask

_MOST_PASSAGES = 2000
_KEPT_FOR = timedelta(minutes=30)  # at most, since a block may have been erased


class BlockVectors:
    """Embeds passages, and remembers those of blocks. It holds no text, and is thread-safe."""

    def __init__(self, embedders: Embedders) -> None:
        self._embedders = embedders
        self._secret = secrets.token_bytes(16)
        self._kept: OrderedDict[bytes, tuple[Floats, Floats]] = OrderedDict()
        self._lock = threading.Lock()

    def periodic_tasks(self) -> list[PeriodicTask]:
        return [PeriodicTask("block vectors", _KEPT_FOR, self._forget)]

    def passages(self, texts: Sequence[str], blocks: dict[int, int]) -> tuple[Floats, Floats]:
        """Do as `Embedders.passages`. `blocks` maps the places of blocks' texts to their spaces."""
        if not blocks:
            return self._embedders.passages(texts)
        keys = {n: self._key(space, texts[n]) for n, space in blocks.items()}
        with self._lock:
            rows = {n: self._kept[key] for n, key in keys.items() if key in self._kept}
        new = [n for n in range(len(texts)) if n not in rows]
        for n, dense, for_heads in zip(
            new, *self._embedders.passages([texts[n] for n in new]), strict=True
        ):
            rows[n] = dense.copy(), for_heads.copy()  # a view would keep its whole batch
        with self._lock:
            for n, key in keys.items():
                self._kept[key] = rows[n]
                self._kept.move_to_end(key)
            while len(self._kept) > _MOST_PASSAGES:
                self._kept.popitem(last=False)
        dense, for_heads = zip(*(rows[n] for n in range(len(texts))), strict=True)
        return np.array(dense), np.array(for_heads)

    def _key(self, space: int, text: str) -> bytes:
        return blake2b(f"{space} {text}".encode(), digest_size=16, key=self._secret).digest()

    def _forget(self) -> None:
        with self._lock:
            self._kept.clear()
