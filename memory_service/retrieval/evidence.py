"""Lining up what the index and the database say about each candidate."""

from collections.abc import Sequence
from datetime import date
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from memory_service.domain.times import from_micros, local_time
from memory_service.index.protocol import Hits
from memory_service.language.traits import Trait, unpack_trait
from memory_service.retrieval.index_lists import IndexLists
from memory_service.retrieval.intent import Intent
from memory_service.store.candidates import Candidates
from memory_service.text.keywords import terms

Values = NDArray[np.float64]
Flags = NDArray[np.bool_]

REACH = 8  # turns on each side that count as context, if they are candidates themselves
OFFSETS = np.arange(-REACH, REACH + 1)
_FEWEST = 10  # different memories that the lists must hold, whatever the limit
EPOCH = date(1970, 1, 1)
_MICROS_A_DAY = 86_400_000_000
_CLOSENESS_A_COVERAGE = 0.5  # what a full match of keywords is taken for, where there is no vector


class Evidence:
    """What is known of a query's candidates, as arrays with one column for each candidate."""

    def __init__(self, intent: Intent, lists: IndexLists, candidates: Candidates) -> None:
        self.intent, self.lists, self.candidates = intent, lists, candidates
        self.vector, self.kind = intent.vector, intent.kind
        self.count = len(candidates.pk)
        self._by_pk = candidates.pk.argsort()
        self._pks = candidates.pk[self._by_pk]

    def needs_longer_lists(self, limit: int) -> bool:
        """Tell whether the lists hold too few different memories, while the index has more.

        Repeats, one long text or memories that have just expired can fill a whole list.
        """
        digests = dict(
            zip(self.candidates.pk.tolist(), self.candidates.digest.tolist(), strict=True)
        )
        listed = (*self.lists.dense.memories.tolist(), *self.lists.keywords.memories.tolist())
        return self.lists.cut and len(set(map(digests.get, listed)) - {None}) < max(limit, _FEWEST)

    def trait(self, trait: Trait) -> Values:
        """Give the strength of a trait in each candidate, from 0 to 1."""
        return unpack_trait(self.candidates.traits, trait)

    def best_in_session(self, values: Values) -> Values:
        """Give each candidate the highest value of any in its session."""
        starts = np.flatnonzero(np.diff(self.candidates.thread, prepend=0))
        return np.repeat(np.maximum.reduceat(values, starts), np.diff(starts, append=self.count))

    @cached_property
    def by_assistant(self) -> Flags:
        return np.equal(self.candidates.role, "assistant")

    @cached_property
    def local_days(self) -> NDArray[np.int64]:
        """The day on which each was said by the user's clock, counted from 1970."""
        times = zip(self.candidates.micros.tolist(), self.candidates.utc_offset, strict=True)
        local = (local_time(from_micros(at), offset, self.intent.timezone) for at, offset in times)
        return np.array([(moment.date() - EPOCH).days for moment in local])

    @cached_property
    def at_the_time(self) -> Values:
        """How near each was said to the query's period, or whether in the session that it means.

        Things are told of after they happen. A task's date, as in "Find a table for Friday", is not
        when anything was said.
        """
        if self.intent.wants_last_session:
            return np.isin(self.candidates.pk, self.lists.dated.memories).astype(np.float64)
        value = np.zeros(self.count)
        for period in self.intent.periods:
            first, last = (self.local_days - (day - EPOCH).days for day in period)
            value = np.maximum(value, np.exp(np.minimum(first, 0) - np.maximum(last, 0) / 4))
        return value * (1 - self.kind.asks_advice)

    def column(self, hits: Hits, values: NDArray[np.float32]) -> Values:
        """For each candidate, the value of its best passage in a list, or 0."""
        places = self._by_pk.take(self._pks.searchsorted(hits.memories), mode="clip")
        known = self.candidates.pk[places] == hits.memories
        column = np.zeros(self.count)
        column[places[known][::-1]] = values[known][::-1]  # the last write, the best, stays
        return column

    def around(self, values: Values) -> Values:
        """Give each candidate its neighbours' values: a row for each of `OFFSETS`, 0 for none."""
        padded = np.concatenate([values, np.zeros((*values.shape[:-1], 1))], axis=-1)
        return padded.take(self.neighbours, axis=-1)

    @cached_property
    def neighbours(self) -> NDArray[np.intp]:
        """The place of the turn at each of `OFFSETS`, or `count` where it is no candidate."""
        steps = np.where(np.diff(self.candidates.thread), REACH + 1, np.diff(self.candidates.seq))
        line = REACH + np.concatenate([[0], np.cumsum(np.minimum(steps, REACH + 1))])
        places = np.full(line[-1] + REACH + 1, self.count)
        places[line] = np.arange(self.count)
        near: NDArray[np.intp] = places[OFFSETS[:, None] + line]
        return near

    @cached_property
    def days(self) -> NDArray[np.int64]:
        """The day on which each was said in UTC, counted from 1970."""
        return self.candidates.micros // _MICROS_A_DAY

    @cached_property
    def closeness(self) -> Values:
        """Likeness in meaning on the query's absolute scale, or 0 outside the dense lists.

        The best match of keywords is taken to have only just missed them: one telling line in a
        long log has little part in its passage's vector.
        """
        known = np.zeros(self.count)
        if self.vector:
            scale = self.vector.main.closeness
            if len(last := self.lists.dense.scores[-1:]) and self.bm25.any():
                known[self.bm25.argmax()] = max(0, scale(last).item())
            for hits in (self.lists.dense, self.lists.dated):
                known = np.maximum(known, self.column(hits, scale(hits.scores)))
            known = np.maximum(known, self.statement_closeness * (1 - self.vector.chosen_share))
        return np.where(self._unembedded, self.coverage * _CLOSENESS_A_COVERAGE, known)

    @cached_property
    def statement_closeness(self) -> Values:
        """Likeness by the multilingual model alone, or 0 outside the list of statements."""
        hits, known = self.lists.statements, np.zeros(self.count)
        if self.vector:
            known = self.column(hits, self.vector.multilingual.closeness(hits.scores))
        return np.where(self._unembedded, self.coverage * _CLOSENESS_A_COVERAGE, known)

    @cached_property
    def relative_closeness(self) -> Values:
        """Likeness in meaning beside the other candidates: about 1 for the best."""
        hits = self.lists.dense
        ahead = hits.scores - hits.scores.min(initial=1) + 1e-6  # the last may be the only one
        known = _scaled(self.column(hits, ahead))
        return np.where(self._unembedded, self.coverage, known)

    @cached_property
    def term_scores(self) -> Values:
        """The BM25 scores, with a row for each term that is not a speaker's name."""
        return self._every_term[self._is_topic]

    @cached_property
    def terms_around(self) -> Values:
        return self.around(self.term_scores)

    @cached_property
    def bm25(self) -> Values:
        """The BM25 score for all the terms together.

        A term's own list may be cut short, so the list for all terms is consulted too.
        """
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
        """Meaning and keywords in equal parts: about 1 for the best."""
        return (self.relative_closeness + _scaled(self.bm25)) / 2

    @cached_property
    def named(self) -> list[Flags]:
        """For each speaker that the query names, in its order, the memories that are theirs.

        What has no speaker, such as a note, is theirs if it mentions them.
        """
        names, rows = self.candidates.name, self._rows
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
        """Which candidates have no vector to compare. For them, coverage stands in for meaning."""
        if self.vector is None:
            return np.ones(self.count, bool)
        waiting = self.candidates.waiting > 0
        if waiting.any():
            waiting &= ~np.isin(self.candidates.pk, self.lists.dense.memories)
        return waiting

    @cached_property
    def _speakers(self) -> list[str]:
        known = {name for name in set(self.candidates.name) if name and _name_terms(name)}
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
        """Which of the query's terms count as keywords.

        Speakers' names do not, since they are mostly said by the others, unless the query has no
        other terms.
        """
        names = {term for name in self._speakers for term in _name_terms(name)}
        topic = np.array([not names.issuperset(group) for group in self.intent.groups], bool)
        return topic if topic.any() else ~topic


def _scaled(values: Values) -> Values:
    """Divide by the mean of the best three, so that scores of any scale can be added up."""
    best = np.sort(values)[-3:]
    best = best[best > 0]
    return values / (best.sum() / len(best)) if len(best) else values


@lru_cache(maxsize=256)
def _name_terms(name: str) -> Sequence[str]:
    return tuple(terms(name))
