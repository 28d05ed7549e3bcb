from itertools import pairwise
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.console.charts import reasons_bar
from memory_service.console.links import link

ids = st.text(min_size=1).filter(lambda text: text.isprintable() and "/" not in text)
signals = st.sampled_from(["meaning", "keywords", "window", "date", "reranker", "brand_new"])
shares = st.dictionaries(signals, st.integers(-10_000, 10_000).map(lambda n: n / 10_000))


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
