"""Adapts the running service to the evals, with a space for each history."""

import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from hashlib import blake2b

from evals.cases import History, Question, Turn
from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.quoted_words import QuotedWords
from evals.systems.protocol import DEPTH, Ask, Retrieved
from memory_service.domain.recall import Effort
from memory_service.domain.times import to_iso

BUDGET = 100_000  # tokens: far more than DEPTH passages, so that it never decides what is found
_WARM_UP_SECONDS = 180


class ServiceSystem:
    """The service as a `System`.

    With `keep`, a space is named after its content, left in place, and found by later runs.
    """

    name = "memory-service"

    def __init__(self, api: ServiceClient, effort: Effort = "fast", keep: bool = False) -> None:
        self._api = api
        self._effort = effort
        self._keep = keep
        self._warm = False

    @contextmanager
    def remember(self, history: History) -> Iterator[Ask]:
        with self.space_of(history) as space:
            yield partial(self._ask, space, history)

    @contextmanager
    def space_of(self, history: History) -> Iterator[str]:
        """Name a space that holds the history, indexed, with each turn's place as its id."""
        turns = renumbered(history.turns)
        space = f"eval-kept-{_digest(turns)}" if self._keep else f"eval-{secrets.token_hex(8)}"
        try:
            if self._api.status(space)["memories"] < len(turns):
                self._api.store(space, turns)
            self._api.await_indexed(space)
            if (held := self._api.status(space)["memories"]) != len(turns):
                raise EvalError(
                    f"The space {space} holds {held} memories, but {history.id} has {len(turns)}. "
                    "A retention period removes old turns; a kept space may have been changed."
                )
            if not self._warm:
                self._warm_up(space, history.questions[0])
            yield space
        except BaseException:
            with suppress(EvalError):  # the first failure is the one to report
                self._discard(space)
            raise
        self._discard(space)

    def _discard(self, space: str) -> None:
        if not self._keep:
            self._api.erase(space)

    def _ask(self, space: str, history: History, question: Question) -> Retrieved:
        now = to_iso(history.asked_at(question))
        started = time.perf_counter()
        reply = self._api.recall(
            space, question.question, limit=DEPTH, max_tokens=BUDGET, now=now, effort=self._effort
        )
        milliseconds = 1000 * (time.perf_counter() - started)
        if reply["tokens"] > BUDGET // 2:
            raise EvalError(f"A block of {reply['tokens']} tokens may have been cut by its budget.")
        turns = [history.turns[int(snippet["id"])] for snippet in reply["snippets"]]
        words = QuotedWords(reply["context"])
        evidence = [turn for turn in turns if turn.id in question.evidence]
        return Retrieved(
            turns=tuple(turn.id for turn in turns),
            wordless=tuple(turn.id for turn in evidence if not words.hold(turn.text)),
            tokens=reply["tokens"],
            scores=tuple(snippet["score"] for snippet in reply["snippets"]),
            milliseconds=milliseconds,
            degraded=tuple(reply["degraded"]),
        )

    def _warm_up(self, space: str, question: Question) -> None:
        """Wait until recall is not degraded, since the reranker loads on first use."""
        deadline = time.monotonic() + _WARM_UP_SECONDS
        while down := self._api.recall(space, question.question, effort=self._effort)["degraded"]:
            if time.monotonic() > deadline:
                raise EvalError(f"The service stays degraded ({', '.join(down)}); see its log.")
            time.sleep(1)
        self._warm = True


def renumbered(turns: Sequence[Turn]) -> list[Turn]:
    """Give the turns their positions as ids, which suit any URL and hint at no answer."""
    sessions: dict[str, str] = {}
    return [
        turn.model_copy(
            update={
                "id": str(place),
                "session": sessions.setdefault(turn.session, f"s{len(sessions)}"),
            }
        )
        for place, turn in enumerate(turns)
    ]


def _digest(turns: Sequence[Turn]) -> str:
    content = "".join(turn.model_dump_json() for turn in turns)
    return blake2b(content.encode(), digest_size=8).hexdigest()
