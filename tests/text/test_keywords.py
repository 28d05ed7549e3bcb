import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.text.keywords import content_terms, passage_vector, query_terms, term_id, terms


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("painting", "I painted it"),
        ("buy", "We bought a Kia"),
        ("Alex's", "Alex is here"),
        ("cafe", "Meet me at the CAFÉ"),
        ("école", "devant l’école"),
        ("собака", "У меня нет собаки"),
        ("杭州", "我下个月要去杭州出差"),
        ("猫", "私は猫が好きです"),
        ("서울", "저는 서울에서 삽니다"),
        ("กรุงเทพ", "ฉันอาศัยอยู่ในกรุงเทพมหานคร"),
        ("दिल्ली", "मैं दिल्ली में रहता हूँ"),
        ("iPhone", "我买了ｉＰｈｏｎｅ手机"),
        ("ERR_CONN_RESET", "failed (err_conn_reset)."),
        ("pool.py", "see src/net/pool.py:88"),
        ("refund total", "in computeRefundTotal()"),
        ("C++", "I write c++ daily"),
    ],
)
def test_every_term_of_the_query_is_in_the_text(query, text):
    assert query_terms(query)
    assert {term_id(term) for term in query_terms(query)} <= passage_vector(text).keys()


@pytest.mark.parametrize(("one", "other"), [("v1.2.3", "v1.3.2"), ("C++", "C#"), ("a_b", "b_a")])
def test_identifiers_of_the_same_parts_are_told_apart(one, other):
    assert set(query_terms(one)) - set(terms(other))


def test_stop_words_count_only_as_names_or_when_there_is_nothing_else():
    assert query_terms("What will the dog eat?") == ["dog", "eat"]
    assert query_terms("What did Will eat?") == ["will", "eat"]
    assert query_terms("to be or not") == ["to", "be", "or", "not"]


def test_content_terms_have_no_stop_words_whatever_a_words_length():
    path = "the/quite/long/path/to/a_file.py"
    assert content_terms(f"The dogs ate in {path}") == {"dog", "eat", *terms(path)}
    assert content_terms("to be or not") == set()


def test_a_weight_saturates_with_repeats_and_falls_with_length():
    once, twice, many = (passage_vector("kiwi " * n)[term_id("kiwi")] for n in (1, 2, 50))
    assert once < twice < many < 3 * once
    assert passage_vector("kiwi" + " pear" * 80)[term_id("kiwi")] < once


@given(st.text())
def test_any_text_gives_a_vector_that_holds_its_own_query(text):
    vector = passage_vector(text)
    assert all(0 <= term < 2**32 and 0 < weight < math.inf for term, weight in vector.items())
    assert {term_id(term) for term in query_terms(text)} <= vector.keys()


@given(st.lists(st.sampled_from(["Running", "a/b.py", "杭州", "l’été", " ", "\u00a0"]) | st.text()))
def test_a_passage_has_every_one_of_its_terms_and_no_other(pieces):
    text = "".join(pieces)
    assert passage_vector(text).keys() == set(map(term_id, terms(text)))
