"""The interface that the recall eval needs of a system."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from evals.cases import History, Question

DEPTH = 20  # the turns asked for, and so the largest k


@dataclass(frozen=True, slots=True)
class Retrieved:
    """Turn ids, best first, and the size of the block that quotes them.

    Only the service gives the other fields. `wordless` is the evidence among `turns` whose words
    were defused or cut away.
    """

    turns: tuple[str, ...]
    tokens: int
    scores: tuple[float, ...] = ()
    milliseconds: float = 0.0
    degraded: tuple[str, ...] = ()
    wordless: tuple[str, ...] = ()

    @property
    def credited(self) -> list[str | None]:
        """`turns`, with None in the place of each that is wordless."""
        return [None if id_ in self.wordless else id_ for id_ in self.turns]


Ask = Callable[[Question], Retrieved]


class System(Protocol):
    @property
    def name(self) -> str: ...

    def remember(self, history: History) -> AbstractContextManager[Ask]:
        """Take in the history, and answer questions about it until the block ends."""
