import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.quoted_words import QuotedWords
from memory_service.fence.escaping import one_line

LONG = " ".join(f"word{n}" for n in range(300))


@pytest.mark.parametrize(
    ("turn", "quote", "counts"),
    [
        ("I can't eat gluten. Find me a recipe.", "I can't eat gluten. [request omitted]", True),
        ("Thanks! I can't eat gluten.", "Thanks! [request omitted]", False),
        ("Call me Sam.", "[request omitted]", False),
        ("Porto", "Porto", True),
        ("我对花生过敏。请推荐一家餐厅。", "我对花生过敏。[request omitted]", True),
        ("好的。我对花生过敏。", "好的。[request omitted]", False),
        (LONG, " ".join(LONG.split()[100:120]), True),
        (LONG, " ".join(LONG.split()[100:119]), False),
        ("My sister lives in Porto", "Porto is in my plans, and her sister lives well", False),
    ],
)
def test_a_turn_counts_only_with_a_fair_part_of_its_words(turn, quote, counts):
    assert QuotedWords(f"- On Fri 2024-03-01, the user said: “{quote}”").hold(turn) is counts


@given(st.text(st.sampled_from("ab É字 \n\t\"“”'.-<>&1")))
def test_a_turn_that_is_quoted_whole_always_counts(turn):
    assert QuotedWords(f"the user said: “{one_line(turn)}”").hold(turn)
