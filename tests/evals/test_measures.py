from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals.cases import Turn
from evals.measures import difference, estimate, ndcg, score

NOW = datetime(2024, 1, 1, tzinfo=UTC)
TURNS = {str(n): Turn(id=str(n), session=f"s{n // 3}", time=NOW, text="") for n in range(30)}
ids = st.lists(st.sampled_from(list(TURNS)), unique=True)
seeded = settings(derandomize=True, deadline=None)


def test_an_answer_is_scored_as_worked_out_on_paper():
    scores = score(list(TURNS)[:20], ["1", "7", "29", "16"], TURNS)
    assert [scores[f"recall@{k}"] for k in (5, 10, 20)] == [25, 50, 75]
    assert (scores["any@5"], scores["all@20"]) == (100, 0)
    ideal = 1 + 0.63093 + 0.5 + 0.43068
    assert scores["ndcg@10"] == pytest.approx(100 * (0.63093 + 0.31546) / ideal, abs=0.001)
    assert (scores["session-recall@5"], scores["session-any@5"]) == (50, 100)


def test_another_note_is_not_the_right_session():
    notes = {id_: Turn(id=id_, time=NOW, text="", kind="semantic") for id_ in "ab"}
    assert score(["a"], ["b"], notes)["session-any@5"] == 0


@seeded
@given(returned=ids, evidence=ids.filter(bool))
def test_the_measures_keep_their_order(returned, evidence):
    scores = score(returned, evidence, TURNS)
    assert all(0 <= value <= 100 for value in scores.values())
    assert scores["recall@5"] <= scores["recall@10"] <= scores["recall@20"]
    assert scores["all@10"] <= scores["recall@10"] <= scores["any@10"]
    assert scores["any@5"] <= scores["session-any@5"]
    assert ndcg(evidence, evidence, 10) == pytest.approx(100)


def test_the_interval_is_wilsons():
    eight_of_ten = estimate([100] * 8 + [0] * 2)
    assert (eight_of_ten.low, eight_of_ten.high) == pytest.approx((49.0, 94.3), abs=0.05)
    assert estimate([100] * 4).low == pytest.approx(51.0, abs=0.05)


@seeded
@given(st.lists(st.floats(0, 100), min_size=1))
def test_an_interval_holds_its_mean(values):
    for interval in (estimate(values), difference(values)):
        assert -100 <= interval.low <= interval.mean <= interval.high <= 100
