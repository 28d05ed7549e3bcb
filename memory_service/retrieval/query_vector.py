"""Embedding a query, with the direction of small talk partly taken out."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from memory_service.index.protocol import Dense
from memory_service.inference.cpu import cores
from memory_service.inference.priority import is_only_work
from memory_service.language.bearings import load_bearings
from memory_service.language.embedders import Embedders
from memory_service.language.messages import MessageChances, blend_of, english_chance, read_message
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
_SHARES = (1.0, 0.0, 0.5)  # the chosen model's, in a question, a task and a long message
_LEAST_SHARE = 0.2
_ONLY_ENGLISH = {"intfloat/e5-small-v2"}


@dataclass(frozen=True, slots=True)
class Direction:
    """A vector to search by, and the scale of its scores.

    Small talk scores `chance` against `values`, and the query's own words would score `perfect`.
    """

    values: Dense
    chance: float
    perfect: float

    def closeness(self, scores: Dense) -> Dense:
        """Rescale scores to 0 at chance and 1 at perfect, which suits any model."""
        return (scores - self.chance) / max(self.perfect - self.chance, 1e-6)


@dataclass(frozen=True, slots=True)
class QueryVector:
    """What the models make of a query.

    `main` mixes both models, of which the chosen one has `chosen_share`. `multilingual` is that
    model's alone.
    """

    main: Direction
    multilingual: Direction
    chosen_share: float
    kind: MessageChances


class QueryEmbedder:
    """Makes query vectors. Safe to share between threads."""

    def __init__(self, embedders: Embedders) -> None:
        self._embedders = embedders
        self._has_two_cores = cores() > 1
        self._beside = ThreadPoolExecutor(1, thread_name_prefix="query")
        # Now, or the first query would queue behind ingest. If this fails, queries try again.
        with suppress(Exception):
            _ = self._small_talk

    def embed(self, query: str, speakers: Iterable[str] = ()) -> QueryVector:
        """Embed a query as the speaker whom it names would say it, and judge its kind."""
        spoken = in_first_person(query, speakers)
        reads_it = self._chosen_reads(query)
        by_chosen: Callable[[], Dense] = partial(self._embedders.chosen.query, spoken)
        if reads_it >= _LEAST_SHARE and self._has_two_cores and is_only_work():
            by_chosen = self._beside.submit(by_chosen).result  # on an idle core, in case it counts
        plain = self._embedders.multilingual.query(spoken)
        kind = read_message(spoken, plain)
        bearings = load_bearings()
        if kind.wants_every_fact:
            everything = self._direction(plain, bearings.of_every_area(), first=True)
            return QueryVector(everything, everything, 0, kind)
        bearing = kind.asks_advice * bearings.of(plain)
        multilingual = self._direction(plain, bearing, first=True)
        share = reads_it * float(np.dot(_SHARES, blend_of(query, kind)))
        if share < _LEAST_SHARE or kind.small_talk > 0.5:  # the chosen model would only cost time
            return QueryVector(multilingual, multilingual, 0, kind)
        chosen = self._direction(by_chosen(), first=False)
        return QueryVector(_mixed(multilingual, chosen, share), multilingual, share, kind)

    def _chosen_reads(self, query: str) -> float:
        """Give the chance that the chosen model, if it is a second one, reads this language."""
        chosen = self._embedders.chosen
        if chosen is self._embedders.multilingual:
            return 0
        return english_chance(query) if chosen.name in _ONLY_ENGLISH else 1

    def _direction(self, plain: Dense, bearing: Dense | float = 0, *, first: bool) -> Direction:
        """Lean one model's vector away from small talk, and put it in that model's part."""
        part = slice(len(plain)) if first else slice(-len(plain), None)
        talk = self._small_talk[part]
        vector = plain - _LEAN * talk * (plain @ talk) / (talk @ talk)
        vector = vector / np.linalg.norm(vector) + bearing
        values = np.zeros_like(self._small_talk)
        values[part] = vector / np.linalg.norm(vector)
        own = float(values[part] @ plain) / len(self._embedders.models) ** 0.5
        return Direction(values, float(values[part] @ talk), own)

    @cached_property
    def _small_talk(self) -> Dense:
        vectors, _ = self._embedders.passages(_SMALL_TALK)
        mean: Dense = vectors.mean(axis=0)
        return mean


def _mixed(first: Direction, second: Direction, share: float) -> Direction:
    """Give the direction whose closeness is the two's mean, with `share` for the second."""
    ranges = [max(each.perfect - each.chance, 1e-6) for each in (first, second)]
    weights = np.array([1 - share, share]) / ranges
    one, two = (weights / np.linalg.norm(weights)).tolist()
    return Direction(
        one * first.values + two * second.values,
        one * first.chance + two * second.chance,
        one * first.perfect + two * second.perfect,
    )
