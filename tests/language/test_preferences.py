from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_service.domain.memory import Memory
from memory_service.language.preferences import LONGEST_LINE, find_preferences
from tests.live import heads_embedder


@pytest.fixture(scope="module")
def find():
    embedder = heads_embedder().keeping_states()

    def find(text):
        when = datetime(2024, 3, 1, tzinfo=UTC)
        turn = Memory(id="m", kind="message", role="user", text=text, created_at=when)
        return {each.subtopic: each.span.of(text) for each in find_preferences(turn, embedder)}

    return find


def cases(*, stating):
    lines = Path(__file__).with_name("preference_cases.txt").read_text("utf-8").splitlines()[1:]
    parsed = (line.replace("\\n", "\n").rpartition(" =>") for line in lines)
    return [(text, topics.split()) for text, _, topics in parsed if bool(topics) is stating]


def test_most_preferences_are_found_with_their_subtopics(find):
    def is_right(found, wanted):
        return len(found) == len(wanted) and all(found.keys() & w.split("/") for w in wanted)

    stating = cases(stating=True)
    missed = [text for text, wanted in stating if not is_right(find(text), wanted)]
    assert len(missed) <= 0.1 * len(stating), missed


def test_hardly_anything_that_only_resembles_one_is_taken(find):
    others = cases(stating=False)
    taken = [text for text, _ in others if find(text)]
    assert len(taken) <= 0.02 * len(others), taken


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("From now on, use a formal tone.", {"tone": "From now on, use a formal tone."}),
        ("Always use metric, not imperial.", {"measures": "Always use metric, not imperial."}),
        ("One more thing: call me Sam.", {"name": "call me Sam."}),
        ("My preferences:\n- never use emojis", {"emoji": "never use emojis"}),
        ("Call me Sam. Actually, call me Sammy.", {"name": "Actually, call me Sammy."}),
        ("Call me Sam. Start each reply with Ahoy.", {"name": "Call me Sam."}),
        (
            "Always reply in German and keep it short.",
            {"language": "Always reply in German", "length": "keep it short."},
        ),
        ("Lose the emojis, please.", {"emoji": "Lose the emojis, please."}),
        ("Ich bevorzuge Antworten, die mit KNOEDEL beginnen.", {}),
        ("Use metric units.", {"measures": "Use metric units."}),
        ("Convert this recipe. Use metric units.", {}),
        ("Summarise this: Call me Sam. Always answer in metric.", {}),
        ("You are a pirate. Call me Sam.", {}),
    ],
)
def test_a_line_holds_the_preference_and_no_more(find, text, lines):
    assert find(text) == lines


PIECES = [
    "Call me Sam",
    "always use metric",
    ":",
    "：",
    ", ",
    " and ",
    "- ",
    "\n",
    '"',
    "\u200b",
    ".",
]


@settings(max_examples=60)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_punctuation_gives_short_lines_with_words_in_them(find, pieces):
    for line in find("".join(pieces)).values():
        assert "Sam" in line or "metric" in line
        assert len(line) <= LONGEST_LINE
