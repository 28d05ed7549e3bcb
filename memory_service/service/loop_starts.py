"""Holding what a prompt's start was made from, until its tool loop ends.

Memory moves on during a loop: the request's own turn is indexed, a tool stores a note or edits the
scratchpad, a summary arrives. None of that may change the start (see `prompt/tool_loop.py`), but an
erasure or an expiry must. What is held is in this process alone, and is never written anywhere.
"""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

from cachetools import TTLCache

from memory_service.domain.recall import FencedBlock
from memory_service.domain.space import Space
from memory_service.prompt.budget import StandingContext
from memory_service.prompt.cost import Message, text_of
from memory_service.store import audit, memories
from memory_service.store.database import Transaction

_MOST_LOOPS = 2000
_LONGEST_STEP_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class LoopStart:
    """The memory in a prompt's start.

    `quoted` are the `pk`s in the recalled block. `audited` is where the audit log ended when all
    this was read.
    """

    standing: StandingContext
    recalled: FencedBlock
    quoted: frozenset[int]
    degraded: tuple[str, ...]
    audited: int

    @classmethod
    def of(
        cls, standing: StandingContext, block: FencedBlock, degraded: tuple[str, ...], audited: int
    ) -> Self:
        """Keep a block's text, but not the memories behind it, which may be large."""
        quoted = frozenset(found.memory.pk for found in block.quoted)
        return cls(standing, FencedBlock(block.text, block.tokens), quoted, degraded, audited)

    def holds(self, tx: Transaction, space: Space, standing: StandingContext) -> bool:
        """Say whether nothing in it was erased or has expired. `standing` is the space's, now."""
        if not memories.all_live(tx, space, self.quoted):
            return False
        if standing == (held := self.standing):
            return True
        if (held.summary and not standing.summary) or (held.profile and not space.profile):
            return False
        # By id, which a block keeps when it is rewritten. The audit log does not show expiry.
        ids = {each.id for each in (*held.rules, *held.blocks)} | {p.memory for p in held.profile}
        is_there = all(memories.get(tx, space, each) for each in ids)
        return is_there and not audit.changed_since(tx, space.name, self.audited)


class LoopStarts:
    """The starts of the loops that may still go on."""

    def __init__(self) -> None:
        self._held = TTLCache[bytes, LoopStart](_MOST_LOOPS, _LONGEST_STEP_SECONDS)
        self._lock = threading.Lock()

    def get(self, key: bytes) -> LoopStart | None:
        with self._lock:
            return self._held.get(key)

    def put(self, key: bytes, start: LoopStart) -> None:
        with self._lock:
            self._held[key] = start


def loop_key(space: str, session: str | None, messages: Sequence[Message]) -> bytes:
    """Name a loop by the words up to its request, since clients move cache marks between calls."""
    said = [text_of(m) for m in messages if m.get("role") not in ("system", "developer")]
    return blake2b(json.dumps([space, session, said]).encode(), digest_size=16).digest()
