"""Rebuilding the index when it no longer matches the database or the model, or on request."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache

import structlog

from memory_service.domain.errors import SetupError
from memory_service.index.protocol import Index, IndexWriter, Stamp
from memory_service.language.embedders import Embedders
from memory_service.language.heads import heads_version
from memory_service.language.traits import HEAD_GROUPS
from memory_service.store import installation, jobs, memories, passages, spaces
from memory_service.store.database import Database, Transaction
from memory_service.text.keywords import ANALYSER
from memory_service.worker.block_vectors import BlockVectors
from memory_service.worker.points import Passage, embedded_points
from memory_service.worker.runner import PeriodicTask

log = structlog.get_logger()

_MEMORIES_AT_ONCE = 64
_PASSAGES_AT_ONCE = 256


@dataclass(frozen=True, slots=True)
class Rebuilder:
    """Checks the index against the database and the model, and builds a new one.

    An index that another model built is refused, since a mistyped setting must not cost hours of
    embedding. One that an earlier release built with the same model is rebuilt.
    """

    database: Database
    index: Index
    embedders: Embedders

    def periodic_tasks(self) -> list[PeriodicTask]:
        return [PeriodicTask("index check", timedelta(seconds=2), self.ensure)]

    def ensure(self) -> None:
        """Queue a rebuild if the index is missing, damaged, outdated or another database's."""
        with self.database.read() as tx:
            if self._is_usable(tx):
                return
        with self.database.write() as tx:
            tx.lock_setup()
            if self._is_usable(tx):
                return
            stamp, was_taking_writes = self._new_stamp(), self.index.stamp() is not None
            with self.index.replacement(stamp):
                jobs.enqueue_everything(tx)
            if was_taking_writes and tx.postgres:  # what arrived meanwhile went into the old one
                jobs.enqueue_everything(tx)
            # A crash before this commits leaves the epochs unequal, and so another rebuild.
            installation.put(tx, "index_epoch", stamp.epoch)
            if total := memories.total(tx):
                log.warning("rebuilding the index from the database", memories=total)

    def reindex(self, progress: Callable[[int, int], None]) -> None:
        """Build a new index beside the old, which serves until the new one is whole."""
        stamp = self._new_stamp()
        with self.database.read() as tx:
            total = memories.total(tx)
        built: dict[int, int] = {}
        with self.index.replacement(stamp) as fresh:
            for batch in self._everything():
                self._index(batch, fresh)
                built.update(batch)
                progress(len(built), max(total, len(built)))
            with self.database.write() as tx:
                installation.put(tx, "next_index_epoch", stamp.epoch)
        self._catch_up(built)
        with self.database.write() as tx:
            installation.put(tx, "index_epoch", stamp.epoch)
            installation.clear(tx, "next_index_epoch")

    def _is_usable(self, tx: Transaction) -> bool:
        """Say whether the index is usable. Raise `SetupError` if another model built it."""
        epochs = installation.get(tx, "next_index_epoch"), installation.get(tx, "index_epoch")
        stamp = self.index.stamp()
        if stamp is None or stamp.epoch not in epochs:
            return False
        if stamp.model != (chosen := self.embedders.chosen.name):
            raise SetupError(
                f"The index was built with {stamp.model}, but MEMORY_EMBEDDING_MODEL is "
                f"{chosen}. Set it back, or run `memory-service reindex`."
            )
        return (stamp.analyser, stamp.dimensions) == (_analyser(), self.embedders.dimensions)

    def _new_stamp(self) -> Stamp:
        return Stamp(
            secrets.token_hex(8), self.embedders.chosen.name, self.embedders.dimensions, _analyser()
        )

    def _everything(self) -> Iterator[dict[int, int]]:
        """Yield batches that map each memory's `pk` to its space, new arrivals included."""
        after = 0
        while True:
            with self.database.read() as tx:
                batch = dict(memories.across_spaces(tx, after, _MEMORIES_AT_ONCE))
                pks = memories.loadable_together(tx, list(batch))
            if not pks:
                return
            yield {pk: batch[pk] for pk in pks}
            after = pks[-1]

    def _index(self, batch: dict[int, int], fresh: IndexWriter) -> None:
        with self.database.read() as tx:
            loaded = [m for m in memories.by_pks(tx, batch).values() if m.recallable]
        spans = {m.pk: list(self.embedders.chunker.spans(m.text)) for m in loaded}
        todo: Sequence[Passage] = [
            Passage(batch[m.pk], m, span) for m in loaded for span in spans[m.pk]
        ]
        flags: dict[int, int] = {}
        for some in memories.in_batches(todo, _PASSAGES_AT_ONCE):
            points, traits = embedded_points(some, BlockVectors(self.embedders))
            fresh.upsert(points)
            flags = traits | flags  # a memory's first passages decide
        with self.database.write() as tx:
            spaces.lock(tx, set(batch.values()))
            kept = memories.existing(tx, flags)
            passages.record(tx, {pk: spans[pk] for pk in kept}, {pk: flags[pk] for pk in kept})

    def _catch_up(self, built: dict[int, int]) -> None:
        """Queue what was written or erased while the new index was being built."""
        for batch in self._everything():
            missed = {pk: space for pk, space in batch.items() if built.pop(pk, None) is None}
            self._queue(missed)
        self._queue(built)

    def _queue(self, changed: dict[int, int]) -> None:
        if changed:
            with self.database.write() as tx:
                for pk, space in changed.items():
                    jobs.enqueue(tx, "keywords", space, [pk])


@cache
def _analyser() -> str:
    """Name all that decides a point, other than the model: the keywords, and the heads."""
    return f"{ANALYSER}-{heads_version(*HEAD_GROUPS)}"
