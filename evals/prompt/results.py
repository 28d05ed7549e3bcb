"""Scores a run of the prompt eval. `PromptRun` is prompt.json, which its reports draw on."""

from collections.abc import Sequence
from datetime import datetime
from statistics import fmean
from typing import Self

from pydantic import BaseModel

from evals.cases import History, Question
from evals.measures import Estimate, difference, estimate
from evals.prompt.asking import Added
from evals.quoted_words import QuotedWords
from memory_service.domain.times import utc_now


class Block(BaseModel, frozen=True):
    """What one message got in one mode. `found` is the evidence whose words are in `text`."""

    text: str
    quoted: tuple[str, ...]
    found: tuple[str, ...]
    tokens: int

    @classmethod
    def of(cls, added: Added, history: History, question: Question) -> Self:
        """Read a reply from a space whose ids are the turns' places in the history."""
        turns, words = [history.turns[int(id_)] for id_ in added.quoted], QuotedWords(added.text)
        return cls(
            text=added.text,
            quoted=tuple(turn.id for turn in turns),
            found=tuple(t.id for t in turns if t.id in question.evidence and words.hold(t.text)),
            tokens=added.tokens,
        )


class MessageResult(BaseModel, frozen=True):
    """One message's blocks in both modes. With no `evidence`, it should get no quotes."""

    history: str
    message: str
    category: str
    evidence: tuple[str, ...]
    prompt: Block
    search: Block

    def share_found(self, block: Block) -> float:
        return 100 * len(set(block.found)) / len(set(self.evidence))

    @property
    def is_right(self) -> bool:
        return self.share_found(self.prompt) == 100 if self.evidence else not self.prompt.quoted


class ModeScores(BaseModel, frozen=True):
    """One mode's means. `found` is over messages with evidence, and `silence` over the others."""

    found: Estimate | None
    silence: Estimate | None
    quotes: float
    most_quotes: int
    tokens: float


class Scores(BaseModel, frozen=True):
    """Both modes on some messages. `lost` is the evidence found in search, less that in prompt."""

    messages: int
    prompt: ModeScores
    search: ModeScores
    lost: Estimate | None


class PromptRun(BaseModel, frozen=True):
    """The results of one run."""

    cases: str
    effort: str
    finished_at: datetime
    overall: Scores
    categories: dict[str, Scores]
    results: list[MessageResult]

    @property
    def rows(self) -> list[tuple[str, Scores]]:
        """Each category's scores, and then those of all the messages."""
        return [*self.categories.items(), ("All", self.overall)]


def summarise(cases: str, effort: str, results: Sequence[MessageResult]) -> PromptRun:
    return PromptRun(
        cases=cases,
        effort=effort,
        finished_at=utc_now(),
        overall=_scores(results),
        categories={
            category: _scores([each for each in results if each.category == category])
            for category in sorted({each.category for each in results})
        },
        results=list(results),
    )


def _scores(results: Sequence[MessageResult]) -> Scores:
    lost = [r.share_found(r.search) - r.share_found(r.prompt) for r in results if r.evidence]
    return Scores(
        messages=len(results),
        prompt=_mode_scores([(each, each.prompt) for each in results]),
        search=_mode_scores([(each, each.search) for each in results]),
        lost=difference(lost) if lost else None,
    )


def _mode_scores(blocks: Sequence[tuple[MessageResult, Block]]) -> ModeScores:
    found = [result.share_found(block) for result, block in blocks if result.evidence]
    silent = [100.0 * (not block.quoted) for result, block in blocks if not result.evidence]
    return ModeScores(
        found=estimate(found) if found else None,
        silence=estimate(silent) if silent else None,
        quotes=fmean(len(block.quoted) for _, block in blocks),
        most_quotes=max(len(block.quoted) for _, block in blocks),
        tokens=fmean(block.tokens for _, block in blocks),
    )
