import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.domain.errors import InvalidError
from memory_service.domain.messages import parts_after_edit
from memory_service.domain.messages.pieces import Piece, call, join, prose, result

LOOK, PORTO = Piece("text", "Let me lok."), call("weather", {"at": "Porto"}, "c1")
RAIN, SUN = result(prose("Rain\nall day"), "c1"), result(prose("Sun\nall day"), "c2")


def edited(pieces, *texts):
    old, parts = join(pieces)
    for new in texts:
        old, parts = new, parts_after_edit(parts, old, new)
    return [(part.call_id, part.span.of(old)) for part in parts]


def test_fixing_a_typo_leaves_the_arguments():
    found = edited([LOOK, PORTO], 'Let me look.\nOne moment.\nweather({"at": "Porto"})')
    assert found == [(None, "Let me look.\nOne moment."), ("c1", '{"at": "Porto"}')]


def test_arguments_can_be_edited_too():
    found = edited([LOOK, PORTO], 'Let me look.\nweather({\n"at": "Braga (north)"\n})')
    assert found == [(None, "Let me look."), ("c1", '{\n"at": "Braga (north)"\n}')]


def test_prose_can_be_added_around_a_call():
    found = edited([PORTO], 'First.\nweather({"at": "Porto"})\nThen.')
    assert found == [(None, "First."), ("c1", '{"at": "Porto"}'), (None, "Then.")]


@pytest.mark.parametrize(
    ("new", "first", "second"),
    [
        ("Rain\nall night\nSunny\nall day", "Rain\nall night", "Sunny\nall day"),
        ("Rain\nall day long\nand night\nSun too\nall day", "Rain\nall day long\nand night", None),
        ("Sun\nall day", "", "Sun\nall day"),
        ("", "", ""),
    ],
)
def test_results_stay_apart(new, first, second):
    assert edited([RAIN, SUN], new) == [("c1", first), ("c2", second or new[len(first) + 1 :])]


def test_an_edit_keeps_the_call_but_none_of_the_arguments_that_it_removes():
    assert edited([PORTO], "Gone.") == [(None, "Gone."), ("c1", "")]
    assert edited([LOOK, PORTO], "Gone.", "Gone (all).") == [(None, "Gone (all)."), ("c1", "")]


def test_a_long_turn_is_edited_in_place_or_refused_but_never_mixed_up():
    rows = ["\n".join(f"{name} {number}" for number in range(2000)) for name in "ab"]
    pieces = [result(prose(text), name) for name, text in zip("ab", rows, strict=True)]
    assert edited(pieces, f"x{rows[0]}\n{rows[1]}y") == [("a", f"x{rows[0]}"), ("b", f"{rows[1]}y")]
    with pytest.raises(InvalidError, match="one at a time"):
        edited(pieces, f"x\n{rows[0]}\n{rows[1]}y")


LINES = st.lists(st.text("ab ()f", max_size=5), min_size=1, max_size=3).map("\n".join)
KINDS = st.sampled_from(["text", "tool_call", "tool_result"])
TURNS = st.lists(st.tuples(KINDS, LINES), min_size=1, max_size=4).map(
    lambda pairs: [
        Piece(kind, text or "a", None if kind == "text" else f"c{number}", "f")
        for number, (kind, text) in enumerate(pairs)
    ]
)


@given(TURNS, st.data())
def test_changing_one_character_of_a_part_changes_nothing_else(pieces, data):
    _, parts = old = join(pieces)
    which = data.draw(st.integers(0, len(pieces) - 1))
    at = data.draw(st.integers(0, len(pieces[which].text)))
    was = pieces[which]
    pieces[which] = Piece(was.type, f"{was.text[:at]}X{was.text[at:]}", was.call_id, was.tool)
    new, expected = join(pieces)
    assert parts_after_edit(parts, old[0], new) == expected


@given(TURNS, st.lists(LINES, min_size=1, max_size=3))
def test_any_edits_keep_every_call_and_result_in_order(pieces, texts):
    old, parts = join(pieces)
    ids = [part.call_id for part in parts if part.call_id]
    for new in texts:
        old, parts = new, parts_after_edit(parts, old, new)
        edges = [0, *(edge for part in parts for edge in part.span), len(new)]
        assert edges == sorted(edges)
        assert [part.call_id for part in parts if part.call_id] == ids
