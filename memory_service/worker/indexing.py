"""Indexing a memory: keywords first, so that it is findable at once, and then embeddings.

A step takes a bounded share of passages from each job and keeps its place in the job's cursor,
so a 2 MB text is many short steps between which others have their turn.

Cutting a short text would take longer than all else in the keyword step, so there it is one point.
The embedding step cuts it, and its first passage replaces that point.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, zip_longest

from memory_service.domain.memory import Memory, Span
from memory_service.index.protocol import Index
from memory_service.inference.embedder import Embedder
from memory_service.inference.priority import between_queries
from memory_service.store import jobs, memories, passages
from memory_service.store.database import Database, Transaction
from memory_service.store.jobs import Job, Task
from memory_service.text.chunking import is_short
from memory_service.text.traits import traits
from memory_service.worker.job_steps import BatchState, Commit, JobStep
from memory_service.worker.points import Passage, points

_KEYWORD_JOBS, _KEYWORD_PASSAGES = 256, 768
_EMBED_JOBS, _EMBED_PASSAGES = 96, 192

_Cut = Callable[[str, int], Iterator[Span]]


@dataclass(frozen=True, slots=True)
class _Share:
    """One step's part of a job. `memory` is None if it is gone or is not to be recalled."""

    memory: Memory | None
    spans: Sequence[Span] = ()
    last: bool = True


@dataclass(frozen=True, slots=True)
class IndexJobs:
    database: Database
    index: Index
    embedder: Embedder

    def lanes(self) -> list[list[JobStep]]:
        """Two for each step, so that one computes while the other waits to read or write."""
        keywords = JobStep("keywords", self._keywords, _KEYWORD_JOBS)
        embed = JobStep("embed", self._embed, _EMBED_JOBS)
        return [[keywords], [keywords], [embed], [embed]]

    def _keywords(self, batch: Sequence[Job]) -> Commit:
        shares = self._write(batch, _KEYWORD_PASSAGES, embedder=None)
        flags = {
            job.subject: traits(share.memory.text)
            for job, share in between_queries(shares.items())
            if share.memory and share.spans and job.cursor == 0
        }

        def commit(tx: Transaction, state: BatchState) -> None:
            existing = memories.existing(tx, [job.subject for job in state.current])
            spans = {j.subject: s.spans for j, s in shares.items() if j.subject in existing}
            passages.record(tx, spans, {pk: flags[pk] for pk in existing & flags.keys()})
            _move_on(tx, state, shares, then="embed")

        return commit

    def _embed(self, batch: Sequence[Job]) -> Commit:
        shares = self._write(batch, _EMBED_PASSAGES, self.embedder)
        return lambda tx, state: _move_on(tx, state, shares, then=None)

    def _write(
        self, batch: Sequence[Job], budget: int, embedder: Embedder | None
    ) -> dict[Job, _Share]:
        batch = _in_turns(batch)
        with self.database.read() as tx:
            pks = memories.loadable_together(tx, [job.subject for job in batch])
            loaded = memories.by_pks(tx, pks)
        chunker = self.embedder.chunker
        cut = chunker.spans if embedder else chunker.outline
        shares: dict[Job, _Share] = {}
        todo: list[Passage] = []
        for job in between_queries(batch[: len(pks)]):
            share = _share(loaded.get(job.subject), cut, job.cursor, budget // len(pks))
            shares[job] = share
            if share.memory:
                todo += (Passage(job.space, share.memory, span) for span in share.spans)
            if len(todo) >= budget:  # the other jobs are released as they are
                break
        if todo:
            self.index.upsert(points(todo, embedder))
        if gone := [job.subject for job, share in shares.items() if share.memory is None]:
            self.index.remove(gone)
        return shares


def _in_turns(batch: Sequence[Job]) -> list[Job]:
    """A job from each space, then a second from each, as the budget may not stretch to all."""
    by_space = (list(group) for _, group in groupby(batch, key=lambda job: job.space))
    return [job for turn in zip_longest(*by_space) for job in turn if job]


def _share(memory: Memory | None, cut: _Cut, cursor: int, most: int) -> _Share:
    if memory is None or not memory.recallable:
        return _Share(None)
    if is_short(memory.text):  # all at once, or its later words could not be found in between
        return _Share(memory, list(cut(memory.text, cursor)))
    spans = list(islice(cut(memory.text, cursor), most + 1))
    return _Share(memory, spans[:most], last=len(spans) <= most)


def _move_on(
    tx: Transaction, state: BatchState, shares: dict[Job, _Share], then: Task | None
) -> None:
    done: list[Job] = []
    onward: list[tuple[Job, Task, int]] = []
    for job in state.current:
        if (share := shares.get(job)) is None:
            continue
        if not share.last:
            onward.append((job, job.task, share.spans[-1].end))
        elif then and share.memory:
            onward.append((job, then, 0))
        else:
            done.append(job)
    jobs.finish(tx, done)
    jobs.advance(tx, onward)
    # This worker may just have written over a newer worker's points, or put erased ones back.
    for job in state.lost:
        jobs.enqueue(tx, "keywords", job.space, [job.subject])
