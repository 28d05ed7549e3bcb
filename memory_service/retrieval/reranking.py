"""A second opinion on the best results, from a cross-encoder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from memory_service.domain.memory import Span
from memory_service.inference.embedder import passage_input
from memory_service.inference.reranker import Reranker
from memory_service.retrieval.evidence import REACH, Evidence, Values
from memory_service.retrieval.selection import Selected
from memory_service.store import pieces
from memory_service.store.database import Transaction
from memory_service.text.fence_tags import without_blocks
from memory_service.text.pronouns import in_third_person

POOL = 24  # results that the reranker sees
_LEAD_IN_CHARS = 160


def lead_ins(tx: Transaction, evidence: Evidence, results: Sequence[Selected]) -> dict[int, str]:
    """Read how the turn before each result ended, if that is a candidate too, by `place`."""
    before = {result.place: evidence.neighbours[REACH - 1, result.place] for result in results}
    pks = {
        place: int(evidence.candidates.pk[n]) for place, n in before.items() if n < evidence.count
    }
    ends = {
        pk: pieces.with_piece(tx, turn, Span(turn.size - pieces.LONGEST_WHOLE, turn.size))
        for pk, turn in pieces.without_long_texts(tx, pks.values()).items()
    }
    said = {place: without_blocks(ends[pk].text) for place, pk in pks.items() if pk in ends}
    return {place: text[-_LEAD_IN_CHARS:] for place, text in said.items()}


def with_verdicts(
    reranker: Reranker, evidence: Evidence, results: Sequence[Selected], before: Mapping[int, str]
) -> list[Selected]:
    """Give each result the reranker's verdict. `before` comes from `lead_ins`."""
    texts = [_passage(r, before.get(r.place), by_name=bool(evidence.named)) for r in results]
    verdicts = reranker.scores(evidence.intent.text, texts).tolist()
    return [replace(r, verdict=verdict) for r, verdict in zip(results, verdicts, strict=True)]


def margins(results: Sequence[Selected]) -> Values:
    """Measure how far each verdict is above the worst, in units of their spread."""
    verdicts = np.array([result.verdict for result in results])
    above: Values = (verdicts - verdicts.min()) / max(1.0, verdicts.std())
    return above


def boosted(results: Sequence[Selected], weight: float) -> list[Selected]:
    """Add the margins to the ranks, and sort again.

    The ranks know what the reranker cannot see. None falls, so these results stay ahead of any
    that were not judged.
    """
    boosts = zip(results, (weight * margins(results)).tolist(), strict=True)
    raised = (
        replace(result, raw_score=result.raw_score + boost, boost=boost) for result, boost in boosts
    )
    return sorted(raised, key=lambda result: -result.raw_score)


def _passage(result: Selected, lead_in: str | None, *, by_name: bool) -> str:
    """Word a result like the web pages that the model learnt from, which stand on their own."""
    memory, core = result.excerpt.memory, result.excerpt.core
    text = passage_input(memory, core)
    if by_name and memory.name and memory.role != "tool":
        text = in_third_person(core.of(memory.text), memory.name) or text
    return f"{text} (After: {lead_in})" if lead_in else text
