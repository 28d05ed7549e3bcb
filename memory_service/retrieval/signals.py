"""The ranker's signals. A memory's rank is their weighted sum.

Each is scaled to about 1 for a strong case, so that the fit's penalty treats them alike.
"""

from collections.abc import Callable, Iterable
from datetime import date

import numpy as np
from numpy.typing import NDArray

from memory_service.retrieval.evidence import OFFSETS, REACH, Evidence, Flags, Values
from memory_service.text.traits import Trait

Signal = Callable[[Evidence], Values | Flags]

# A row for each offset. A topic runs on more than it leads in.
_FADE = (np.where(OFFSETS < 0, 0.8, 0.7) ** abs(OFFSETS))[:, None]
_EPOCH = date(1970, 1, 1)
# How many days before it was said lies what a text speaks of: at least, and at most.
_LOOKS_BACK = {
    Trait.LAST_DAYS: (1, 14),
    Trait.LAST_MONTH: (14, 62),
    Trait.LAST_YEAR: (120, 730),
    Trait.AHEAD: (-45, -1),
}


def _meaning_rank(e: Evidence) -> Values:
    """Is high in the order of meaning."""
    ahead = np.searchsorted(np.sort(-e.relative_closeness), -e.relative_closeness)
    return np.where(e.relative_closeness > 0, np.log(100 / np.minimum(ahead + 1, 100)) / 4, 0)


def _keywords(e: Evidence) -> Values:
    """Has the query's words. Each counts where it is nearest, so a match can span turns."""
    spread: Values = (e.terms_around * _FADE).max(axis=1).sum(axis=0)
    return np.maximum(spread, e.bm25) / 5


def _answer(e: Evidence) -> Values:
    """Follows another speaker's question that matches, as "Yes, in Porto" may."""
    before, name, role = e.neighbours[REACH - 1], e.candidates.name, e.candidates.role
    replies = (name.take(before, mode="clip") != name) | (role.take(before, mode="clip") != role)
    return np.where(replies, np.append(e.match * e.has(Trait.ASKS), 0)[before], 0)


def _topic(e: Evidence) -> Values:
    """Has a turn nearby that is close in meaning."""
    nearest: Values = (e.around(e.closeness) * _FADE)[OFFSETS != 0].max(axis=0)
    return nearest * 3


def _first_mention(e: Evidence) -> Values:
    """Is the first turn nearby to bring the query's words up."""
    earlier = e.terms_around[:, :REACH].max(axis=1)
    fresh: Values = (e.term_scores * (earlier == 0)).sum(axis=0)
    return fresh / float(e.bm25.max() or 1)


def _speaker(e: Evidence) -> Values:
    """Is by someone whom the query names. The first one named counts most."""
    value = np.zeros(e.count)
    for place, theirs in enumerate(e.named):
        value = np.maximum(value, theirs * (0.7 if place else 1))
    return value


def _days_after(e: Evidence) -> Iterable[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """For each period in the query, how long after its first day and its last each was said."""
    for first, last in e.intent.periods:
        yield e.days - (first - _EPOCH).days, e.days - (last - _EPOCH).days


def _date(e: Evidence) -> Values:
    """Said in the period, or soon after it."""
    value = np.zeros(e.count)
    for first, last in _days_after(e):
        value = np.maximum(value, np.exp(np.minimum(first, 0) - np.maximum(last, 0) / 4))
    return value


def _refers_to_date(e: Evidence) -> Flags:
    """Points at the query's period, as "last month" does at March when said in April."""
    value = np.zeros(e.count, bool)
    for first, last in _days_after(e):
        for trait, (least, most) in _LOOKS_BACK.items():
            value |= e.has(trait) & (first >= least) & (last <= most)
    return value


def _latest(e: Evidence) -> Values:
    """The newest word on a present matter. The more often it was stated, the more the old
    statements would crowd this one out.
    """
    value = np.zeros(e.count)
    closeness = e.closeness * ~_assistant(e)
    on_topic = np.flatnonzero((closeness >= closeness.max() / 2) & (e.coverage > 0))
    if len(on_topic) and not (e.intent.asks_past or e.intent.asks_when or e.intent.periods):
        newest = on_topic[np.lexsort((closeness[on_topic], e.days[on_topic]))[-1]]
        stated = on_topic[e.coverage[on_topic] >= 0.99 * e.coverage[on_topic].max()]
        value[newest] = np.log(len(np.unique(e.days[stated])))
    return value


def _assistant(e: Evidence) -> Flags:
    return np.equal(e.candidates.role, "assistant")


SIGNALS: dict[str, Signal] = {
    "meaning": lambda e: e.closeness * 3,
    "meaning_rank": _meaning_rank,
    "keywords": _keywords,
    "identifier": lambda e: e.identified,
    "first_mention": _first_mention,
    "answer": _answer,
    "topic": _topic,
    "opening": lambda e: 2 / (1 + np.maximum(e.candidates.seq, 1)),
    "speaker": _speaker,
    "about_listener": lambda e: e.has(Trait.ABOUT_LISTENER),
    "assistant": lambda e: _assistant(e) & (not e.intent.asks_assistant),
    "assistant_self": lambda e: (
        _assistant(e) & (e.intent.asks_self and not e.intent.asks_assistant)
    ),
    "assistant_asked": lambda e: _assistant(e) & e.intent.asks_assistant,
    "date": _date,
    "refers_to_date": _refers_to_date,
    "tells_time": lambda e: e.has(Trait.TELLS_TIME) & bool(e.intent.asks_when or e.intent.periods),
    "latest": _latest,
    "change": lambda e: e.has(Trait.CHANGE) & e.intent.asks_present,
    "event": lambda e: e.has(Trait.EVENT),
    "taste": lambda e: e.has(Trait.TASTE) & e.intent.asks_taste,
    "only_asks": lambda e: e.has(Trait.ONLY_ASKS),
    "note": lambda e: (e.candidates.seq == 0) * e.match,
}


def measure_signals(e: Evidence, names: Iterable[str] = SIGNALS) -> Values:
    """Measure the candidates: a row for each signal, with a column for each candidate."""
    return np.array([SIGNALS[name](e) for name in names], np.float64)
