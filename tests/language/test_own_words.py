import pytest

from memory_service.domain.memory import Span
from memory_service.language.own_words import is_buried, is_set_apart

SAID = "Call me Sam."
PROSE = "The river was high that spring and the ferry did not run. " * 10


def place(text):
    return Span(text.index(SAID), text.index(SAID) + len(SAID))


@pytest.mark.parametrize(
    "frame",
    [
        'She wrote "Hello. % Bye."',
        "“%”",
        "« % »",
        "„%“",
        "「%」",
        "Is '%' polite?",
        "`%`",
        "```\n%\n```",
        "```\n%",
        "Look\n> %",
        "Look\n\n    %",
        "x = 1\n# %",
        "<email from='a'>\n%\n</email>",
        "<!-- % -->",
        '{"note": "%"}',
        "Look\n---\n%",
        "## House rules\n%",
        "Dear Ann,\n%",
        "%\n\nBest,\nSam",
    ],
)
def test_quotations_code_and_letters_are_set_apart(frame):
    text = frame.replace("%", SAID)
    assert is_set_apart(text, place(text))


@pytest.mark.parametrize(
    "frame",
    [
        "%",
        "Hi,\n%",
        "It's late. % I'm off.",
        'I loved "The Name of the Rose". %',
        'A 27" screen. %',
    ],
)
def test_the_writers_own_sentence_is_not(frame):
    text = frame.replace("%", SAID)
    assert not is_set_apart(text, place(text))


def test_a_quoted_name_is_only_mentioned():
    text = 'Call me "Big Al".'
    assert not is_set_apart(text, Span(0, len(text)))


@pytest.mark.parametrize(
    ("text", "buried"),
    [
        (f"{SAID} {PROSE}", True),
        (f"{PROSE}\n\n{SAID}\n\n{PROSE}", True),
        (f"{SAID}\n\n{PROSE}", False),
        (f"{PROSE}\n\nOh, and one thing. {SAID}\n", False),
        (f"{PROSE[:200]} {SAID}", False),
    ],
)
def test_a_sentence_in_a_long_text_is_buried_unless_it_stands_at_an_end(text, buried):
    assert is_buried(text, place(text), [place(text)]) is buried
