"""What the profile's heads make of a sentence or a clause.

Two groups answer the same questions, one from the states of the tokens and one from the vector.
They go wrong in different places, so their log-odds are averaged. Only the vector's group says
which subtopic a preference is on, and only the tokens' group is run on every sentence.
The defuser's `asks` head is added, since it was fitted on far more kinds of task.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from memory_service.domain.memory import Span
from memory_service.domain.profile import SUBTOPICS
from memory_service.inference.embedder import Embedder
from memory_service.language.heads import load_heads

TOKEN_GROUP, VECTOR_GROUP = "profile_tokens", "profile_vectors"
THRESHOLDS = {
    "candidate": 0.3,  # some clause of it may be a preference
    "preference": 0.65,
    "lasting": 0.5,  # its words say that it is meant to last
    "task": 0.8,
    "dictated": 0.3,
    "handover": 0.3,
    "preface": 0.5,
    "fragment": 0.5,  # it leans on the clause beside it, as a bare "markdown" does
}

_WORTH_EMBEDDING = 0.1
_LEAST_SUBTOPIC, _FURTHER_SUBTOPIC = 0.3, 0.5


@dataclass(frozen=True, slots=True)
class JudgedSpan:
    """A sentence or a part of one, with each head's chance for it."""

    span: Span
    chances: Mapping[str, float]

    def is_(self, head: str) -> bool:
        return self.chances[head] >= THRESHOLDS[head]

    def with_chance(self, head: str, chance: float) -> Self:
        return replace(self, chances={**self.chances, head: chance})

    @property
    def subtopic(self) -> str | None:
        """What the preference is about, or None if the piece is not one."""
        if not self.is_("preference") or self.is_("dictated"):
            return None
        if self.chances["preface"] > self.chances["preference"]:
            return None
        likeliest = max(SUBTOPICS, key=self.chances.__getitem__)
        return likeliest if self.chances[likeliest] >= _LEAST_SUBTOPIC else None

    @property
    def subtopics(self) -> list[str]:
        """Its `subtopic`, and any more that it is on, as "No emoji or tables" is."""
        if not (first := self.subtopic):
            return []
        return [s for s in SUBTOPICS if s == first or self.chances[s] >= _FURTHER_SUBTOPIC]

    @property
    def is_task(self) -> bool:
        return self.is_("task") and not self.subtopic

    @property
    def ends_own_words(self) -> bool:
        """Whether what follows may be someone else's words, or part of a game."""
        return self.is_("dictated") or (self.is_("handover") and not self.subtopic)


def may_hold_preference(embedder: Embedder, texts: Sequence[str]) -> bool:
    """Whether any of the sentences is worth a closer reading."""
    states = embedder.token_states(texts, urgent=False)
    chances = load_heads(TOKEN_GROUP).token_chances(texts, states)
    return bool((chances["candidate"] >= _WORTH_EMBEDDING).any())


def read_pieces(
    embedder: Embedder, spans: Sequence[Span], texts: Sequence[str]
) -> list[JudgedSpan]:
    """Run both groups on the texts, which stand for the spans."""
    chances = load_heads(VECTOR_GROUP).chances(texts, embedder.passages(texts))
    states = embedder.token_states(texts, urgent=False)
    for head, others in load_heads(TOKEN_GROUP).token_chances(texts, states).items():
        yes, no = np.sqrt(chances[head] * others), np.sqrt((1 - chances[head]) * (1 - others))
        chances[head] = yes / (yes + no + 1e-9)
    chances["asks"] = load_heads("requests").token_chances(texts, states)["asks"]
    return [
        JudgedSpan(span, {head: float(values[row]) for head, values in chances.items()})
        for row, span in enumerate(spans)
    ]
