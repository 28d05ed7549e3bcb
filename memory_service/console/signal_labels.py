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
        "statement_meaning": "Tells something that bears on the query",
    },
    "words": {
        "keywords": "The query's words are in it or near it",
        "identifier": "Holds the query's code, number or path",
        "first_mention": "First to bring those words up",
    },
    "thread": {
        "answer": "Answers a question that matches",
        "reply": "The assistant's reply to a turn that matches",
        "topic": "A turn near it is close in meaning",
        "session": "Its session is on the subject",
        "session_words": "Its session has the query's words",
        "session_match": "Its session has one of the best matches",
        "opening": "Early in its session",
        "opens_session": "How the user opened its session",
        "episode": "Part of the same exchange as the best hit",
        "breadth": "Among its session's main turns, for a broad query",
    },
    "time": {
        "date": "Said at the time asked about",
        "date_alone": "Said at that time, which is all that the query names",
        "tells_time": "Says when",
        "latest": "The latest word on the matter",
        "recent": "Recent, and the query is about the present",
    },
    "speaker": {
        "speaker": "Said by someone whom the query names",
        "about_listener": "More about the listener than the speaker",
        "assistant": "Said by the assistant",
        "assistant_asked": "Said by the assistant, as the query asks",
    },
    "form": {
        "event": "Tells of an event",
        "statement": "States something",
        "taste": "Tells a lasting fact or a liking",
        "about_user": "A lasting fact, for a query that asks for them all",
        "only_asks": "Only asks a question",
        "length": "Long enough to say something",
        "note": "A note that matches",
    },
    "reranker": {"reranker": "The reranker's verdict"},
}


DESCRIBED = {
    signal: SignalLabel(family, meaning)
    for family, meanings in _SIGNALS.items()
    for signal, meaning in meanings.items()
}


def describe(signal: str) -> SignalLabel:
    return DESCRIBED.get(signal, SignalLabel("form", signal.replace("_", " ").capitalize()))
