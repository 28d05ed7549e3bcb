"""Histories in a throwaway database and index, searched by the service's own code."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

from evals.cases import History, Question, Turn
from memory_service.domain.memory import Draft
from memory_service.domain.recall import Query
from memory_service.index.embedded import EmbeddedIndex
from memory_service.inference.reranker import Reranker
from memory_service.language.embedders import Embedders
from memory_service.retrieval.evidence import Evidence, Flags
from memory_service.retrieval.query_vector import QueryEmbedder
from memory_service.retrieval.scorer import load_scorer
from memory_service.service.defusing import Defuser
from memory_service.service.recall import Recall, SearchScope
from memory_service.store import candidates, writes
from memory_service.store.database import Database
from memory_service.store.migrations import migrate
from memory_service.store.spaces import Spaces
from memory_service.worker.rebuild import Rebuilder

FOLDS = 5
_DRAWN = 100


@dataclass(frozen=True, slots=True)
class Example:
    """A question's candidates, and which of them are among the `wanted` turns that answer it.

    `source` numbers the case file. A history's questions share a `fold` of the cross-validation.
    """

    source: int
    fold: int
    evidence: Evidence
    relevant: Flags
    wanted: int


@dataclass(frozen=True, slots=True)
class Corpus:
    database: Database
    examples: Sequence[Example]


@dataclass(frozen=True, slots=True)
class _StoredHistory:
    history: History
    scope: SearchScope
    pks: dict[str, int]


@contextmanager
def indexed(
    sources: Sequence[Sequence[History]],
    embedders: Embedders,
    reranker: Reranker,
    progress: Callable[[int, int], None],
) -> Iterator[Corpus]:
    """Index the histories, and gather the candidates of each of their questions."""
    with (
        TemporaryDirectory(prefix="memory-fit-") as folder,
        closing(Database.sqlite(Path(folder, "memory.db"))) as database,
        closing(EmbeddedIndex(Path(folder, "index"))) as index,
    ):
        migrate(database)
        stored = [
            [_store(database, f"{source}-{n}", history) for n, history in enumerate(histories)]
            for source, histories in enumerate(sources)
        ]
        Rebuilder(database, index, embedders).reindex(progress)
        parts = QueryEmbedder(embedders), load_scorer(), reranker, Defuser(embedders.multilingual)
        recall = Recall(database, Spaces(), index, *parts)
        yield Corpus(database, list(_examples(recall, stored)))


def trimmed(history: History, characters: int) -> History:
    """Cut a history down to the sessions that hold evidence, and as many others as fit."""
    evidence = {turn for question in history.questions for turn in question.evidence}
    sizes: Counter[str] = Counter()
    for turn in history.turns:
        sizes[turn.session] += len(turn.text)
    kept = {turn.session for turn in history.turns if turn.id in evidence}
    room = characters - sum(sizes[session] for session in kept)
    for session, size in sizes.items():
        if session not in kept and size <= room:
            kept.add(session)
            room -= size
    turns = tuple(turn for turn in history.turns if turn.session in kept)
    return history.model_copy(update={"turns": turns or history.turns})


def _store(database: Database, name: str, history: History) -> _StoredHistory:
    with database.write() as tx:
        space = Spaces().find_or_create(tx, name)
        stored = writes.add(tx, space, [_draft(turn) for turn in history.turns])
        scope = SearchScope(own=space, spaces=[space], speakers=candidates.speakers(tx, [space]))
    return _StoredHistory(history, scope, {memory.id: memory.pk for memory in stored})


def _draft(turn: Turn) -> Draft:
    memory = turn.as_memory()
    fields = ("id", "kind", "text", "session", "role", "name", "created_at")
    return Draft(**{name: getattr(memory, name) for name in fields})


def _examples(recall: Recall, stored: Sequence[Sequence[_StoredHistory]]) -> Iterator[Example]:
    """Ask each history its own questions, some of another's, and things that other users said.

    Those teach the fit what a message looks like when the space has nothing for it.
    """
    chance = Random(0)
    for source, histories in enumerate(stored):
        others = (each for some in stored if some is not histories for each in _said(some, chance))
        ordinary = list(others)
        for number, own in enumerate(histories):
            other, asked = histories[number - 1], own.history.questions
            foreign = [q.question for q in other.history.questions[::2] if other is not own]
            foreign += chance.sample(ordinary, min(len(ordinary), len(asked) // 2 + 1))
            for question in (*asked, *(Question(question=text, evidence=()) for text in foreign)):
                query = Query(text=question.question, now=own.history.asked_at(question))
                [evidence] = recall.gather(replace(own.scope, intents={}), [query])
                wanted = {own.pks[turn] for turn in question.evidence}
                if evidence.count:
                    relevant = np.isin(evidence.candidates.pk, list(wanted))
                    yield Example(source, number % FOLDS, evidence, relevant, len(wanted))


def _said(histories: Sequence[_StoredHistory], chance: Random) -> list[str]:
    """Draw some of what a file's users said."""
    said = [turn.text for each in histories for turn in each.history.turns if turn.role == "user"]
    return chance.sample(said, min(len(said), _DRAWN))
