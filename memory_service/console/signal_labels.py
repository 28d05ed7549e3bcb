"""Describes the ranker's signals in plain words, grouped into the families that a bar shows."""

from typing import NamedTuple


class SignalLabel(NamedTuple):
    family: str
    meaning: str


FAMILIES = {
    "meaning": "Meaning",
    "words": "Words",
    "thread": "Conversation",
    "time": "Time",
    "speaker": "Speaker",
    "form": "Kind of text",
    "reranker": "Reranker",
    "against": "Against",
}

_SIGNALS = {
    "meaning": {
        "meaning": "Close to the query in meaning",
        "meaning_rank": "Among the closest in meaning",
    },
    "words": {
        "keywords": "The query's words are in it or near it",
        "identifier": "Holds the query's code, number or path",
        "first_mention": "First to bring those words up",
    },
    "thread": {
        "answer": "Answers a question that matches",
        "topic": "A turn near it is close in meaning",
        "opening": "Early in its session",
    },
    "time": {
        "date": "Said at the time asked about",
        "refers_to_date": "Speaks of the time asked about",
        "tells_time": "Says when",
        "latest": "The latest word on the matter",
        "change": "Tells of a change",
    },
    "speaker": {
        "speaker": "Said by someone whom the query names",
        "about_listener": "More about the listener than the speaker",
        "assistant": "Said by the assistant",
        "assistant_self": "Said by the assistant, but the query is about the user",
        "assistant_asked": "Said by the assistant, as the query asks",
    },
    "form": {
        "event": "Tells of an event",
        "taste": "Tells of a liking, as the query asks",
        "only_asks": "Only asks a question",
        "note": "A note that matches",
    },
    "reranker": {"reranker": "The reranker's verdict"},
}


def describe(signal: str) -> SignalLabel:
    for family, meanings in _SIGNALS.items():
        if signal in meanings:
            return SignalLabel(family, meanings[signal])
    return SignalLabel("form", signal.replace("_", " ").capitalize())
