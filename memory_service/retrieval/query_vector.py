"""Embedding a query, with the direction of small talk partly taken out."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memory_service.index.protocol import Dense
from memory_service.inference.embedder import Embedder
from memory_service.language.messages import MessageChances, read_message
from memory_service.text.pronouns import in_first_person

# Small talk lies near every query, and crowds out the turns that say something.
_SMALL_TALK = (
    "Hi, how are you?",
    "Thanks, that's great!",
    "That sounds wonderful, I'm so glad to hear it.",
    "Okay, sure.",
    "What do you think about that?",
    "Yes, I agree with you.",
    "Sorry, I don't know.",
    "Haha, that's funny.",
    "Can you tell me more about it?",
    "Good luck, talk to you soon!",
    "I have been really busy lately.",
    "It was a good day.",
    "Let me know if you need anything else.",
    "Wow, that's amazing!",
    "I like it a lot.",
    "What have you been up to?",
)
_LEAN = 0.6


@dataclass(frozen=True, slots=True)
class QueryVector:
    """The vector to search by, and the scale of its scores.

    Small talk scores `chance` against `values`, and the query's own words would score `perfect`.
    `kind` is what the heads make of the query.
    """

    values: Dense
    chance: float
    perfect: float
    kind: MessageChances

    def closeness(self, scores: Dense) -> Dense:
        """Rescale scores to 0 at chance and 1 at perfect, which suits any model."""
        return (scores - self.chance) / max(self.perfect - self.chance, 1e-6)


class QueryEmbedder:
    """Makes query vectors. Safe to share between threads.

    `for_heads` is the model whose vectors the heads read, which by default is `embedder` itself.
    """

    def __init__(self, embedder: Embedder, for_heads: Embedder) -> None:
        self._embedder = embedder
        self._for_heads = for_heads
        # Now, or the first query would queue behind ingest. If this fails, queries try again.
        with suppress(Exception):
            _ = self._small_talk

    def embed(self, query: str, speakers: Iterable[str] = ()) -> QueryVector:
        """Embed a query as the speaker whom it names would say it, and judge its kind."""
        spoken = in_first_person(query, speakers)
        plain = self._embedder.query(spoken)
        same = self._for_heads is self._embedder
        kind = read_message(spoken, plain if same else self._for_heads.query(spoken))
        talk = self._small_talk
        vector = plain - _LEAN * talk * (plain @ talk) / (talk @ talk)
        vector /= np.linalg.norm(vector)
        return QueryVector(vector, float(vector @ talk), float(vector @ plain), kind)

    @cached_property
    def _small_talk(self) -> Dense:
        mean: Dense = self._embedder.passages(_SMALL_TALK).mean(axis=0)
        return mean
