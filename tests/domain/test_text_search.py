import json
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.domain.text_search import find_span, fold, searcher


def test_every_letter_of_every_script_is_found_in_its_other_cases():
    letters = [c for c in map(chr, range(sys.maxunicode + 1)) if c.swapcase() != c]
    assert len(letters) > 2500
    for change in (str.upper, str.lower, str.title):
        assert [c for c in letters if fold(change(c)) != fold(c)] == []


@pytest.mark.parametrize(
    ("text", "q", "found"),
    [
        ("Große Straße 1", "STRASSE", "Straße"),
        ("ﬁ İZMİR'de", "izmir", "İZMİR"),
        ("e\u0301 cafe\u0301 noir", "CAFÉ", "cafe\u0301"),
        ("cafe\u0301", "cafe", None),
        ('{"who": "Zo\\u00eb"}', "zoë", "Zo\\u00eb"),
        ('{"who": "Zo\\u00eb"}', "u00EB", "u00eb"),
        ("한국", "하", None),
        ("वह \u095bरा", "ज\u093cरा", "\u095bरा"),
    ],
)
def test_a_match_is_placed_in_the_original_text(text, q, found):
    span = find_span(text, q)
    assert (span and span.of(text)) == found
    assert searcher(q)(text) == bool(found)


@given(*[st.text("aAßsİıiΣς한 %", min_size=size) for size in (0, 1, 0)])
def test_a_span_holds_what_was_searched_for(before, q, after):
    text = before + q.upper() + after
    assert searcher(q)(text)
    assert fold(q) in fold(find_span(text, q).of(text))


@given(st.text(), st.text("Zoëé王Ж😀 ", min_size=1))
def test_words_are_found_in_json_however_often_it_was_escaped(before, q):
    once = json.dumps({"text": f"{before} {q}"})
    assert searcher(q.upper())(once)
    assert searcher(q.upper())(json.dumps(once))
