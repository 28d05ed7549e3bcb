"""Simple retrievers to compare the service with. Each ranks whole turns, in this process."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evals.cases import History, Question, Turn
from evals.errors import EvalError
from evals.systems.protocol import DEPTH, Ask, Retrieved
from evals.systems.service import BUDGET
from memory_service.domain.memory import Span
from memory_service.domain.recall import Found
from memory_service.fence.block import quote
from memory_service.inference.embedder import Embedder, load_embedder
from memory_service.inference.loading import export_folder
from memory_service.settings import Settings
from memory_service.text.keywords import query_terms, terms

Rank = Callable[[str], Sequence[int]]  # a query to places in the history, best first

_K1, _B = 1.2, 0.75


@dataclass(frozen=True, slots=True)
class Baseline:
    """A system made from a function that indexes turns and returns their ranker."""

    name: str
    index: Callable[[Sequence[Turn]], Rank]

    @contextmanager
    def remember(self, history: History) -> Iterator[Ask]:
        rank = self.index(history.turns)

        def ask(question: Question) -> Retrieved:
            turns = [history.turns[place] for place in rank(question.question)[:DEPTH]]
            block = quote(list(map(_found, turns)), query=question.question, max_tokens=BUDGET)
            return Retrieved(tuple(turn.id for turn in turns), block.tokens)

        yield ask


def baseline(choice: str, settings: Settings) -> Baseline:
    match choice:
        case "window":
            return Baseline("Last-N window", window)
        case "bm25":
            return Baseline("BM25 alone", bm25)
        case "dense":
            model, cache = settings.embedding_model, settings.cache_dir
            folder = cache / "evals" / export_folder(model, "embed", cache).name
            return Baseline("Dense alone", partial(dense, load_embedder(model, cache), folder))
    raise EvalError(f"There is no baseline {choice!r}; choose from window, bm25, dense, or none.")


def window(turns: Sequence[Turn]) -> Rank:
    """Rank the newest turns first, whatever the query."""
    newest_first = sorted(range(len(turns)), key=lambda place: turns[place].time)[::-1]
    return lambda _: newest_first


def bm25(turns: Sequence[Turn]) -> Rank:
    """Okapi BM25 with its usual constants, over the service's own stems and bigrams."""
    counts = [Counter(terms(turn.spoken)) for turn in turns]
    typical = sum(count.total() for count in counts) / len(counts) or 1
    postings: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for place, count in enumerate(counts):
        damping = _K1 * (1 - _B + _B * count.total() / typical)
        for term, times in count.items():
            postings[term][place] = times * (_K1 + 1) / (times + damping)

    def rank(query: str) -> list[int]:
        scores: defaultdict[int, float] = defaultdict(float)
        for holders in (postings.get(term, {}) for term in query_terms(query)):
            idf = math.log(1 + (len(turns) - len(holders) + 0.5) / (len(holders) + 0.5))
            for place, weight in holders.items():
                scores[place] += idf * weight
        return sorted(scores, key=lambda place: (-scores[place], place))

    return rank


def dense(embedder: Embedder, cache: Path, turns: Sequence[Turn]) -> Rank:
    """Rank turns by the similarity of their embeddings to the query's."""
    vectors = _vectors(embedder, cache, [turn.spoken for turn in turns])
    return lambda query: np.argsort(-(vectors @ embedder.query(query)), kind="stable").tolist()


def _vectors(embedder: Embedder, cache: Path, texts: list[str]) -> NDArray[np.float32]:
    path = cache / f"{blake2b(ascii(texts).encode(), digest_size=16).hexdigest()}.npy"
    try:
        vectors: NDArray[np.float32] = np.load(path)
    except (OSError, ValueError, EOFError):  # not there yet, or cut short by an interrupted run
        vectors = embedder.passages(texts)
        with suppress(OSError):  # a read-only cache costs only time
            cache.mkdir(parents=True, exist_ok=True)
            np.save(path, vectors)
    return vectors


def _found(turn: Turn) -> Found:
    return Found(memory=turn.as_memory(), span=Span(0, len(turn.text)), score=1)
