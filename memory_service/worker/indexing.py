"""Indexing a memory: keywords first, so that it is findable at once, and then embeddings.

A step takes a bounded portion of passages from each job and keeps its place in the job's cursor,
so a 2 MB text is many short steps between which others have their turn.

The keyword step indexes a short text whole, since cutting it would take longer than all else. The
embedding step replaces that point with one for each passage, and judges the memory's traits.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice, zip_longest

from memory_service.domain.memory import Memory, Span
from memory_service.index.protocol import Index, Point
from memory_service.inference.priority import between_queries
from memory_service.language.embedders import Embedders
from memory_service.language.traits import pack_traits
from memory_service.store import jobs, memories, passages
from memory_service.store.database import Database, Transaction
from memory_service.store.jobs import Job, Task
from memory_service.text.chunking import is_short
from memory_service.worker.block_vectors import BlockVectors
from memory_service.worker.job_steps import BatchState, Commit, JobStep
from memory_service.worker.labelling import Labeller
from memory_service.worker.points import Passage, embedded_points, keyword_points

_KEYWORD_JOBS, _KEYWORD_PASSAGES = 256, 768
_EMBED_JOBS, _EMBED_PASSAGES = 96, 192

_Cut = Callable[[str, int], Iterator[Span]]


@dataclass(frozen=True, slots=True)
class _Portion:
    """The passages of one memory that one step indexes.

    `memory` is None if it is gone or is not to be recalled. `last` says that none follow.
    """

    memory: Memory | None
    spans: Sequence[Span] = ()
    last: bool = True


@dataclass(frozen=True, slots=True)
class IndexJobs:
    """The two steps that index a memory: keywords, and then embeddings."""

    database: Database
    index: Index
    embedders: Embedders
    vectors: BlockVectors
    labeller: Labeller

    def lanes(self) -> list[list[JobStep]]:
        """Return the steps, grouped by the thread that runs them.

        Each step has two threads, so that one computes while the other waits to read or write.
        """
        keywords = JobStep("keywords", self._keywords, _KEYWORD_JOBS)
        embed = JobStep("embed", self._embed, _EMBED_JOBS)
        return [[keywords], [keywords], [embed], [embed]]

    def _keywords(self, batch: Sequence[Job]) -> Commit:
        portions, todo = self._cut(batch, _KEYWORD_PASSAGES, self.embedders.chunker.keyword_spans)
        self._write(keyword_points(todo), portions)
        traits = {
            job.subject: pack_traits(portion.memory.text)
            for job, portion in portions.items()
            if portion.memory and portion.spans and job.cursor == 0
        }

        def commit(tx: Transaction, state: BatchState) -> None:
            existing = memories.existing(tx, [job.subject for job in state.current])
            spans = {j.subject: s.spans for j, s in portions.items() if j.subject in existing}
            passages.record(tx, spans, {pk: traits[pk] for pk in existing & traits.keys()})
            _advance_jobs(tx, state, portions, then="embed")

        return commit

    def _embed(self, batch: Sequence[Job]) -> Commit:
        portions, todo = self._cut(batch, _EMBED_PASSAGES, self.embedders.chunker.spans)
        points, traits = embedded_points(todo, self.vectors)
        self._write(points, portions)
        first = (portion.memory for job, portion in portions.items() if job.cursor == 0)
        store_labels = self.labeller.label(filter(None, first))

        def commit(tx: Transaction, state: BatchState) -> None:
            store_labels(tx)
            begun = {job.subject for job in state.current if job.cursor == 0}
            passages.set_traits(tx, {pk: traits[pk] for pk in begun & traits.keys()})
            _advance_jobs(tx, state, portions, then=None)

        return commit

    def _cut(
        self, batch: Sequence[Job], budget: int, cut: _Cut
    ) -> tuple[dict[Job, _Portion], list[Passage]]:
        """Cut about `budget` passages from a batch, and say which are each job's."""
        batch = _alternate_spaces(batch)
        with self.database.read() as tx:
            pks = memories.loadable_together(tx, [job.subject for job in batch])
            loaded = memories.by_pks(tx, pks)
        portions: dict[Job, _Portion] = {}
        todo: list[Passage] = []
        for job in between_queries(batch[: len(pks)]):
            portion = _next_portion(loaded.get(job.subject), cut, job.cursor, budget // len(pks))
            portions[job] = portion
            if portion.memory:
                todo += (Passage(job.space, portion.memory, span) for span in portion.spans)
            if len(todo) >= budget:  # the other jobs are released as they are
                break
        return portions, todo

    def _write(self, points: Sequence[Point], portions: dict[Job, _Portion]) -> None:
        """Store the points, and remove those of any memory that turned out to be gone."""
        if points:
            self.index.upsert(points)
        if gone := [job.subject for job, portion in portions.items() if portion.memory is None]:
            self.index.remove(gone)


def _alternate_spaces(batch: Sequence[Job]) -> list[Job]:
    """Order jobs so that the spaces alternate, as the budget may not stretch to all of them."""
    by_space = (list(group) for _, group in groupby(batch, key=lambda job: job.space))
    return [job for turn in zip_longest(*by_space) for job in turn if job]


def _next_portion(memory: Memory | None, cut: _Cut, cursor: int, most: int) -> _Portion:
    """Cut up to `most` passages of a memory, from the character `cursor` on."""
    if memory is None or not memory.recallable:
        return _Portion(None)
    if is_short(memory.text):  # all at once, or its later words could not be found in between
        return _Portion(memory, list(cut(memory.text, cursor)))
    spans = list(between_queries(islice(cut(memory.text, cursor), most + 1)))
    return _Portion(memory, spans[:most], last=len(spans) <= most)


def _advance_jobs(
    tx: Transaction, state: BatchState, portions: dict[Job, _Portion], then: Task | None
) -> None:
    """Finish each job, or move it to its next passage or to the task `then`."""
    done: list[Job] = []
    onward: list[tuple[Job, Task, int]] = []
    for job in state.current:
        if (portion := portions.get(job)) is None:
            continue
        if not portion.last:
            onward.append((job, job.task, portion.spans[-1].end))
        elif then and portion.memory:
            onward.append((job, then, 0))
        else:
            done.append(job)
    jobs.finish(tx, done)
    jobs.advance(tx, onward)
    # This worker may just have written over a newer worker's points, or put erased ones back.
    for job in state.lost:
        jobs.enqueue(tx, "keywords", job.space, [job.subject])
