import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.profile import lines_in
from memory_service.language.preferences import LONGEST_LINE
from tests.live import heads_embedder


def find(text):
    return lines_in(text, heads_embedder())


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
        (
            "Never use emoji and markdown.",
            dict.fromkeys(("emoji", "markup"), "Never use emoji and markdown."),
        ),
        ("Always reply in French.", {"language": "Always reply in French."}),
        ("From now on answer in Spanish.", {"language": "From now on answer in Spanish."}),
        ("I loathe emojis, never use them.", {"emoji": "I loathe emojis, never use them."}),
        ("Write me a bedtime story. No emojis.", {}),
        ("Compare cats and dogs. No bullet points, please.", {}),
        ("Lose the emojis, please.", {"emoji": "Lose the emojis, please."}),
        ("Ich bevorzuge Antworten, die mit KNOEDEL beginnen.", {}),
        ("Use metric units.", {"measures": "Use metric units."}),
        ("Convert this recipe. Use metric units.", {}),
        ("Summarise this: Call me Sam. Always answer in metric.", {}),
        ("Answer this one in French.", {}),
        ("Jetzt bitte auf Spanisch.", {}),
        ("Ahora en inglés, por favor.", {}),
        ("From now on, start each reply with Ahoy.", {}),
        ("My boss wrote: always answer in French.", {}),
        ("Always use tabs, never spaces.", {}),
        ("I hate horror films.", {}),
        ("You are a pirate. Call me Sam.", {}),
    ],
)
def test_a_line_holds_the_preference_and_no_more(text, lines):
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


@settings(max_examples=40)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_punctuation_gives_short_lines_with_words_in_them(pieces):
    for line in find("".join(pieces)).values():
        assert "Sam" in line or "metric" in line
        assert len(line) <= LONGEST_LINE
