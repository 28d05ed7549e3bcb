"""Labelling users' turns ahead of time, so that recall does not pay for reading them.

A new turn is labelled by its embedding step. Turns from before an upgrade or a change of heads are
found by one pass over the record after each start.
"""

from collections.abc import Callable, Iterable
from datetime import timedelta
from itertools import islice

from memory_service.domain.memory import Memory, Span
from memory_service.inference.embedder import Embedder
from memory_service.language.heads import heads_version
from memory_service.language.preference_heads import TOKEN_GROUP, VECTOR_GROUP
from memory_service.language.preferences import find_preferences
from memory_service.language.requests import GROUPS, RequestFinder, spoken_sentences
from memory_service.store import memories, profile, requests, spaces
from memory_service.store.database import Database, Transaction
from memory_service.worker.runner import PeriodicTask

# A longer turn is mostly pasted text, of which little is ever quoted. It is read when it is.
LONGEST_TURN = 4000

_ROWS_A_PASS, _TURNS_A_PASS = 20_000, 256


def labels_version() -> int:
    """Give the number that `memories.labelled` holds for labels that are up to date."""
    return heads_version(*GROUPS, TOKEN_GROUP, VECTOR_GROUP)


class Labeller:
    """Stores the requests and preferences in users' turns. `embedder` is the heads' model."""

    def __init__(self, database: Database, embedder: Embedder) -> None:
        self._database = database
        self._embedder = embedder
        self._version = labels_version()
        self._next_pk = 0

    def periodic_tasks(self) -> list[PeriodicTask]:
        return [PeriodicTask("labelling", timedelta(seconds=1), self.catch_up)]

    def label(self, given: Iterable[Memory]) -> Callable[[Transaction], None]:
        """Read the users' turns among some memories, and return how to store what was found."""
        turns = [m for m in given if m.role == "user" and len(m.text) <= LONGEST_TURN]
        texts = [list(spoken_sentences(turn, Span(0, len(turn.text)))) for turn in turns]
        embedder = self._embedder.keeping_states()
        spans = RequestFinder(embedder, urgent=False).find_in(texts)
        found = dict(zip([turn.pk for turn in turns], spans, strict=True))
        preferences = {turn.pk: find_preferences(turn, embedder) for turn in turns}

        def store(tx: Transaction) -> None:
            requests.record(tx, found, self._version)
            profile.record(tx, preferences)

        return store

    def catch_up(self) -> None:
        """Label the next few turns that have no labels, or labels from other heads."""
        with self._database.read() as tx:
            stop = min(self._next_pk + _ROWS_A_PASS, requests.last_pk(tx) + 1)
            if stop <= self._next_pk:
                return
            stale = requests.unlabelled(tx, self._version, range(self._next_pk, stop))
            pks = memories.loadable_together(tx, list(islice(stale, _TURNS_A_PASS)))
            loaded = memories.by_pks(tx, pks)
        # Before the work, so that a turn which fails cannot hold up the rest.
        self._next_pk = stop if len(pks) == len(stale) else pks[-1] + 1
        if loaded:
            store = self.label(loaded.values())
            with self._database.write() as tx:
                spaces.lock(tx, {stale[pk] for pk in pks})
                store(tx)
