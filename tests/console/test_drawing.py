from itertools import pairwise
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.console.charts import reasons_bar
from memory_service.console.clashes import differences
from memory_service.console.excerpts import Mark, excerpt
from memory_service.console.links import link
from memory_service.domain.memory import Span

ids = st.text(min_size=1).filter(lambda text: text.isprintable() and "/" not in text)
signals = st.sampled_from(["meaning", "keywords", "window", "date", "reranker", "brand_new"])
shares = st.dictionaries(signals, st.integers(-10_000, 10_000).map(lambda n: n / 10_000))
pieces = st.sampled_from(["cat", "a", " ", "\n", ".", "猫", "word " * 50, "x" * 300])
texts = st.lists(pieces, max_size=20).map("".join)
spans = st.lists(st.integers(0, 1500), min_size=2, max_size=2).map(lambda ends: Span(*sorted(ends)))


@given(texts, spans, st.lists(spans, max_size=4))
def test_folding_and_marking_lose_no_character_and_mark_just_those_asked(text, span, marked):
    span = Span(*(min(end, len(text)) for end in span))
    shown = excerpt(text, span, [Mark(each, "mark") for each in marked])
    stretches = shown.head + shown.rest
    assert "".join(each.text for each in stretches) == span.of(text)
    tags = [bool(each.tag) for each in stretches for _ in each.text]
    assert tags == [any(start <= n < end for start, end in marked) for n in range(*span)]


@given(texts, texts)
def test_what_a_difference_leaves_unmarked_is_the_same_in_both_texts(old, new):
    def unmarked(text, marks):
        shown = excerpt(text, Span(0, len(text)), marks, fold=False)
        return "".join(each.text for each in shown.head if not each.tag)

    lost, gained = differences(old, new)
    assert unmarked(old, lost) == unmarked(new, gained)
    assert unmarked(old, differences(old, f"{old}!")[0]) == old


@given(ids, ids)
def test_any_id_comes_back_from_a_link(space, session):
    address = urlsplit(link("spaces", space, session=session))
    assert [unquote(step) for step in address.path.split("/")] == ["", "console", "spaces", space]
    assert parse_qs(address.query) == {"session": [session]}


@given(shares)
def test_a_hits_reasons_fill_its_bar_with_what_counts_against_it_last(shares):
    segments = reasons_bar(shares)
    assert sum(each.width for each in segments) == pytest.approx(100 * any(shares.values()))
    for before, after in pairwise(segments):
        assert after.start == pytest.approx(before.start + before.width)
        assert before.name != "against"
    against = sum(each.amount for each in segments if each.name == "against")
    assert against == pytest.approx(-sum(share for share in shares.values() if share < 0))
