"""The ranker's signals in plain words, in the few families that a bar can show."""

from typing import NamedTuple


class Description(NamedTuple):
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
        "keywords": "Shares words with the query",
        "coverage": "Holds much of the query",
        "window": "The query's words are in it or near it",
        "first_mention": "First to bring those words up",
    },
    "thread": {
        "answer": "Answers a question that matches",
        "topic": "The turns around it match",
        "session": "Its session holds a strong match",
        "opening": "Early in its session",
    },
    "time": {
        "date": "Said at the time asked about",
        "dated": "A close match from the time asked about",
        "refers_to_date": "Speaks of the time asked about",
        "tells_time": "Says when",
        "latest": "The latest strong match",
        "change": "Tells of a change",
    },
    "speaker": {
        "speaker": "Said by someone whom the query names",
        "first_person": "The speaker talks about themselves",
        "assistant": "Said by the assistant",
        "assistant_self": "Said by the assistant, but the query is about the user",
        "assistant_asked": "Said by the assistant, as the query asks",
    },
    "form": {
        "event": "Tells of an event",
        "only_asks": "Only asks a question",
        "length": "Its length",
        "note": "A note that matches",
        "tool": "A tool's result that matches",
    },
    "reranker": {"reranker": "The reranker's verdict"},
}


def describe(signal: str) -> Description:
    for family, meanings in _SIGNALS.items():
        if signal in meanings:
            return Description(family, meanings[signal])
    return Description("form", signal.replace("_", " ").capitalize())
