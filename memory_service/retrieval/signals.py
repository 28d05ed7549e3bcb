"""The ranker's signals. A memory's rank is their weighted sum.

Each is scaled to about 1 for a strong case, so that the fit's penalty treats them alike.
"""

from collections.abc import Callable, Iterable

import numpy as np

from memory_service.retrieval.evidence import OFFSETS, REACH, Evidence, Flags, Values
from memory_service.store.candidates import OPENING_TURNS

Signal = Callable[[Evidence], Values | Flags]

_TYPICAL_LENGTH, _LONG_ENOUGH = 80, 400  # characters
# A row for each offset. A topic runs on more than it leads in.
_FADE = (np.where(OFFSETS < 0, 0.8, 0.7) ** abs(OFFSETS))[:, None]


def _rank_score(values: Values) -> Values:
    """Say how high each value is in their order: about 1 for the first, 0 for the hundredth."""
    ahead = np.searchsorted(np.sort(-values), -values)
    return np.where(values > 0, np.log(100 / np.minimum(ahead + 1, 100)) / 4, 0)


def _keywords(e: Evidence) -> Values:
    """Has the query's words. Each counts where it is nearest, so a match can span turns."""
    spread: Values = (e.terms_around * _FADE).max(axis=1).sum(axis=0)
    return np.maximum(spread, e.bm25) / 5


def _answer(e: Evidence) -> Values:
    """Is a person's answer to another speaker's question that matches, such as "Yes, in Porto"."""
    before, name, role = e.neighbours[REACH - 1], e.candidates.name, e.candidates.role
    replies = (name.take(before, mode="clip") != name) | (role.take(before, mode="clip") != role)
    return np.where(replies & ~e.by_assistant, np.append(e.match * e.trait("asks"), 0)[before], 0)


def _reply(e: Evidence) -> Values:
    """Is the assistant's reply to a turn that is among the best matches."""
    before = np.append(_rank_score(e.match), 0)[e.neighbours[REACH - 1]]
    return np.where(e.by_assistant, before * 2, 0)


def _topic(e: Evidence) -> Values:
    """Has a turn nearby that is close in meaning."""
    nearest: Values = (e.around(e.closeness) * _FADE)[OFFSETS != 0].max(axis=0)
    return nearest * 3


def _session(e: Evidence) -> Values:
    """Is in a session that is on the subject. That does little for a turn that is far off it."""
    return np.minimum(e.best_in_session(e.closeness), e.closeness + 0.25) * 3


def _session_match(e: Evidence) -> Values:
    """Is in the session of a good match, if any candidate is by an assistant.

    A session with one mostly keeps to one matter, where people among themselves drift between many.
    """
    return e.best_in_session(e.match) * 2 * e.by_assistant.any()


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


def _date_alone(e: Evidence) -> Values:
    """Was said at the time asked about, and nothing is close to the query in meaning.

    The time is then all that the query names, as in "What did we discuss yesterday?".
    """
    return e.at_the_time * min(max((0.5 - float(e.closeness.max())) * 5, 0), 1)


def _latest(e: Evidence) -> Values:
    """The newest word on a present matter. The more often it was stated, the more the old
    statements would crowd this one out.
    """
    value = np.zeros(e.count)
    closeness = e.closeness * ~e.by_assistant
    on_topic = np.flatnonzero((closeness >= closeness.max() / 2) & (e.coverage > 0))
    if len(on_topic) and not (max(e.kind.asks_past, e.kind.asks_when) > 0.5 or e.intent.periods):
        newest = on_topic[np.lexsort((closeness[on_topic], e.days[on_topic]))[-1]]
        stated = on_topic[e.coverage[on_topic] >= 0.99 * e.coverage[on_topic].max()]
        value[newest] = np.log(len(np.unique(e.days[stated])))
    return value


def _opens_session(e: Evidence) -> Flags:
    """Is how the user opened a session, which names the matter that it took up."""
    return (e.candidates.seq > 0) & (e.candidates.seq <= OPENING_TURNS) & ~e.by_assistant


def _recent(e: Evidence) -> Values:
    """Is among the newer candidates, if the query asks about the present."""
    micros = e.candidates.micros
    newness: Values = (micros - micros.min()) / max(1, np.ptp(micros))
    return newness * e.kind.asks_present


SIGNALS: dict[str, Signal] = {
    "meaning": lambda e: e.closeness * 3,
    "meaning_rank": lambda e: _rank_score(e.relative_closeness),
    "statement_meaning": lambda e: e.statement_closeness * 3,
    "keywords": _keywords,
    "identifier": lambda e: e.identified,
    "first_mention": _first_mention,
    "answer": _answer,
    "reply": _reply,
    "topic": _topic,
    "session": _session,
    "session_words": lambda e: e.best_in_session(e.coverage),
    "session_match": _session_match,
    "opening": lambda e: 2 / (1 + np.maximum(e.candidates.seq, 1)),
    "opens_session": _opens_session,
    "speaker": _speaker,
    "about_listener": lambda e: e.trait("about_listener"),
    "assistant": lambda e: np.where(e.by_assistant, 1 - e.kind.asks_assistant, 0),
    "assistant_asked": lambda e: np.where(e.by_assistant, e.kind.asks_assistant, 0),
    "date": lambda e: e.at_the_time,
    "date_alone": _date_alone,
    "tells_time": lambda e: e.trait("tells_time") * max(e.kind.asks_when, bool(e.intent.periods)),
    "latest": _latest,
    "recent": _recent,
    "event": lambda e: e.trait("event"),
    "statement": lambda e: e.trait("statement"),
    "taste": lambda e: np.maximum(e.trait("fact"), e.trait("taste")),
    "only_asks": lambda e: e.trait("only_asks"),
    "length": lambda e: np.log(np.clip(e.candidates.size, 1, _LONG_ENOUGH) / _TYPICAL_LENGTH) / 2,
    "note": lambda e: (e.candidates.seq == 0) * e.match,
}


def measure_signals(e: Evidence, names: Iterable[str] = SIGNALS) -> Values:
    """Measure the candidates: a row for each signal, with a column for each candidate."""
    return np.array([SIGNALS[name](e) for name in names], np.float64)
