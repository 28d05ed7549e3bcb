"""The turns and queries that the speed rows use, made from a file of cases."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import cycle, islice
from typing import Self

from evals.cases import History, Turn
from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.systems.service import renumbered

_CONVERSATION_TURNS = 400
_SESSION_TURNS = 100
_QUERIES = 300
_WARM_UP_QUERIES = 20


@dataclass(frozen=True, slots=True)
class Workload:
    """The turns and questions for the benchmarks. `size` scales every count; 1 is in full."""

    conversation: Sequence[Turn]
    questions: Sequence[str]
    corpus: Sequence[Turn]
    size: float

    @classmethod
    def of(cls, histories: Sequence[History], size: float) -> Self:
        """Build a workload from histories.

        The conversation is the first history, joined to the next ones while it is short.
        """
        turns: list[Turn] = []
        questions: list[str] = []
        for place, history in enumerate(histories):
            if len(turns) < _CONVERSATION_TURNS:
                turns += (
                    turn.model_copy(update={"session": f"{place} {turn.session}"})
                    for turn in history.turns
                )
                questions += (question.question for question in history.questions)
        corpus = [turn for history in histories for turn in history.turns]
        return cls(renumbered(turns[: math.ceil(len(turns) * size)]), questions, corpus, size)

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.size))

    def queries(self, count: int = _QUERIES) -> list[str]:
        return list(islice(cycle(self.questions), self.scaled(count)))

    def warm_up(self) -> list[str]:
        return self.queries(_WARM_UP_QUERIES)

    def bulk(self) -> Iterator[Turn]:
        """The corpus as messages, over and over, each numbered so that no text repeats."""
        start = self.corpus[0].time
        for place, turn in enumerate(cycle(self.corpus)):
            yield Turn(
                id=str(place),
                session=f"s{place // _SESSION_TURNS}",
                time=start + timedelta(minutes=place),
                role=turn.role,
                name=turn.name,
                text=f"{turn.text} #{place}",
            )


def recall_times(
    api: ServiceClient, asked: Iterable[tuple[str, str]], pause: float = 0
) -> list[float]:
    """Time a default recall for each space and query in turn, in milliseconds."""
    times = []
    for space, query in asked:
        time.sleep(pause)
        started = time.perf_counter()
        reply = api.recall(space, query)
        times.append(1000 * (time.perf_counter() - started))
        if reply["degraded"] or not reply["snippets"]:
            raise EvalError(
                f"A recall in {space} was degraded or empty, so its time is no measure."
            )
    return times
