"""The vector that a query is searched by."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memory_service.index.protocol import Dense
from memory_service.inference.embedder import Embedder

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
_LEAN = 0.5


@dataclass(frozen=True, slots=True)
class Probe:
    """Small talk scores `chance` against `vector`, and the query itself would score `perfect`."""

    vector: Dense
    chance: float
    perfect: float

    def closeness(self, scores: Dense) -> Dense:
        """From 0 at chance to 1 at perfect, which means much the same for any model."""
        return (scores - self.chance) / max(self.perfect - self.chance, 1e-6)


class Prober:
    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        # Now, or the first query would queue behind ingest. If this fails, queries try again.
        with suppress(Exception):
            _ = self._small_talk

    def probe(self, query: str) -> Probe:
        """The query's embedding, leaning away from small talk."""
        plain, talk = self._embedder.query(query), self._small_talk
        vector = plain - _LEAN * talk * (plain @ talk) / (talk @ talk)
        vector /= np.linalg.norm(vector)
        return Probe(vector, float(vector @ talk), float(vector @ plain))

    @cached_property
    def _small_talk(self) -> Dense:
        mean: Dense = self._embedder.passages(_SMALL_TALK).mean(axis=0)
        return mean
