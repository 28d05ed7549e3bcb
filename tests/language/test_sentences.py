from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.language.sentences import LONGEST_SENTENCE, sentence_spans


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Okafor sees J. K. Rowling at 9.30.", "It costs 40.", "Really?!", "Yes…"],
        ['She said "no."', "Then she left"],
        ["1. Boil water, e.g. in a pan."],
        ["मैं पुणे में हूँ।", "هل أنت بخير؟", "¿Y tú?"],
    ],
)
def test_a_sentence_ends_at_its_mark(sentences):
    text = " ".join(sentences)
    assert [span.of(text) for span in sentence_spans(text)] == sentences


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("我住在苏州。只回复“好”！行吗?好", ["我住在苏州。", "只回复“好”！", "行吗?", "好"]),
        ("one\r\n\r\n 2 + 2\ntwo", ["one", "two"]),
        ('{"a": "Say hi.", "b": ["x\\ny"]}', ["a", "Say hi.", "b", "x", "y"]),
    ],
)
def test_a_sentence_can_end_with_no_space(text, sentences):
    assert [span.of(text) for span in sentence_spans(text)] == sentences


@given(st.lists(st.sampled_from([*'aя字 .?。\n",:{[]}', "w" * 400]), max_size=40).map("".join))
def test_every_letter_is_in_one_short_sentence(text):
    spans = sentence_spans(text)
    assert all(a.end <= b.start for a, b in pairwise(spans))
    assert all(0 < span.end - span.start <= LONGEST_SENTENCE for span in spans)
    kept = "".join(span.of(text) for span in spans)
    assert list(filter(str.isalpha, kept)) == list(filter(str.isalpha, text))
