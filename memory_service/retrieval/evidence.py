"""All that is known of each candidate, as arrays in the candidates' order."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from memory_service.index.protocol import Hits
from memory_service.retrieval.intent import Intent
from memory_service.retrieval.lists import Lists
from memory_service.retrieval.probe import Probe
from memory_service.store.candidates import Candidates
from memory_service.text.keywords import terms
from memory_service.text.traits import Trait

Values = NDArray[np.float64]
Flags = NDArray[np.bool_]

REACH = 8  # turns on each side that count as context
OFFSETS = np.arange(-REACH, REACH + 1)
_MICROS_A_DAY = 86_400_000_000
_CLOSENESS_A_COVERAGE = 0.5  # what a full match of keywords is taken for, where there is no vector


class Evidence:
    def __init__(self, intent: Intent, probe: Probe | None, lists: Lists, pool: Candidates) -> None:
        self.intent, self.probe, self.lists, self.pool = intent, probe, lists, pool
        self.count = len(pool.pk)
        self._by_pk = pool.pk.argsort()
        self._pks = pool.pk[self._by_pk]

    def has(self, trait: Trait) -> Flags:
        return (self.pool.traits & trait.value).astype(bool)

    def column(self, hits: Hits, values: NDArray[np.float32]) -> Values:
        """For each candidate, the value of its best passage in a list, or 0."""
        places = self._by_pk.take(self._pks.searchsorted(hits.memories), mode="clip")
        known = self.pool.pk[places] == hits.memories
        column = np.zeros(self.count)
        column[places[known][::-1]] = values[known][::-1]  # the last write, the best, stays
        return column

    def around(self, values: Values) -> Values:
        """Each row becomes a row for each of `OFFSETS`: the neighbour's value there, or 0."""
        padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1))], axis=-1)
        return padded.take(self.neighbours, axis=-1)

    @cached_property
    def neighbours(self) -> NDArray[np.intp]:
        """The place of the turn at each of `OFFSETS`, or `count` where it is no candidate."""
        steps = np.where(np.diff(self.pool.thread), REACH + 1, np.diff(self.pool.seq))
        line = REACH + np.concatenate([[0], np.cumsum(np.minimum(steps, REACH + 1))])
        places = np.full(line[-1] + REACH + 1, self.count)
        places[line] = np.arange(self.count)
        near: NDArray[np.intp] = places[OFFSETS[:, None] + line]
        return near

    @cached_property
    def days(self) -> NDArray[np.int64]:
        """Since 1970."""
        return self.pool.micros // _MICROS_A_DAY

    @cached_property
    def closeness(self) -> Values:
        """Likeness in meaning on the probe's absolute scale, or 0 outside the dense lists.

        The best match of keywords is taken to have only just missed them: one telling line in a
        long log has little part in its passage's vector.
        """
        known = np.zeros(self.count)
        if self.probe:
            if len(last := self.lists.dense.scores[-1:]) and self.bm25.any():
                known[self.bm25.argmax()] = max(0, self.probe.closeness(last).item())
            for hits in (self.lists.dense, self.lists.dated):
                known = np.maximum(known, self.column(hits, self.probe.closeness(hits.scores)))
        return np.where(self._unembedded, self.coverage * _CLOSENESS_A_COVERAGE, known)

    @cached_property
    def meaning(self) -> Values:
        """Likeness in meaning beside the other candidates: about 1 for the best."""
        hits = self.lists.dense
        known = _scaled(self.column(hits, hits.scores - hits.scores.min(initial=1)))
        return np.where(self._unembedded, self.coverage, known)

    @cached_property
    def term_scores(self) -> Values:
        """BM25, a row for each term that is not a speaker's name."""
        return self._every_term[self._is_topic]

    @cached_property
    def terms_around(self) -> Values:
        return self.around(self.term_scores)

    @cached_property
    def bm25(self) -> Values:
        """A term's own list may be cut short, so the list for all terms is consulted too."""
        names = self._every_term[~self._is_topic].max(axis=1, initial=0).sum()
        together = self.column(self.lists.keywords, self.lists.keywords.scores) - names
        best: Values = np.maximum(self.term_scores.sum(axis=0), together)
        return best

    @cached_property
    def coverage(self) -> Values:
        """The share of the query's terms that each has. A term found nowhere counts as rare."""
        best = self.term_scores.max(axis=1, initial=0)
        total = np.where(best > 0, best, best.max(initial=0)).sum()
        return np.minimum(self.bm25 / (total or 1), 1)

    @cached_property
    def match(self) -> Values:
        return (self.meaning + _scaled(self.bm25)) / 2

    @cached_property
    def named(self) -> list[Flags]:
        """For each speaker that the query names, in its order, the memories that are theirs.

        What has no speaker, such as a note, is theirs if it mentions them.
        """
        names, rows = self.pool.name, self._rows
        unsigned = ~names.astype(bool)
        return [
            (names == name) | (unsigned & (self._every_term[rows[_name_terms(name)[0]]] > 0))
            for name in self._speakers
        ]

    @cached_property
    def identified(self) -> Values:
        """The share of the query's identifiers that each has."""
        rows = self._every_term[np.array(self.intent.identifying, bool)]
        shares: Values = (rows > 0).sum(axis=0) / max(1, len(rows))
        return shares

    @cached_property
    def _unembedded(self) -> Flags:
        """Where there is no vector to compare, coverage stands in for meaning."""
        if self.probe is None:
            return np.ones(self.count, bool)
        waiting = self.pool.waiting > 0
        if waiting.any():
            waiting &= ~np.isin(self.pool.pk, self.lists.dense.memories)
        return waiting

    @cached_property
    def _speakers(self) -> list[str]:
        known = {name for name in set(self.pool.name) if name and _name_terms(name)}
        asked = (name for name in known if _name_terms(name)[0] in self._rows)
        return sorted(asked, key=lambda name: (self._rows[_name_terms(name)[0]], name))

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {term: row for row, group in enumerate(self.intent.groups) for term in group}

    @cached_property
    def _every_term(self) -> Values:
        rows = [self.column(hits, hits.scores) for hits in self.lists.terms]
        return np.array(rows).reshape(len(rows), self.count)

    @cached_property
    def _is_topic(self) -> Flags:
        """A speaker's name is mostly said by the others, so it is no keyword unless it is all."""
        names = {term for name in self._speakers for term in _name_terms(name)}
        topic = np.array([not names.issuperset(group) for group in self.intent.groups], bool)
        return topic if topic.any() else ~topic


def _scaled(values: Values) -> Values:
    """Divided by the mean of the best three, so that scores of any scale can be added up."""
    best = np.sort(values)[-3:]
    best = best[best > 0]
    return values / (best.sum() / len(best)) if len(best) else values


@lru_cache(maxsize=256)
def _name_terms(name: str) -> Sequence[str]:
    return tuple(terms(name))
