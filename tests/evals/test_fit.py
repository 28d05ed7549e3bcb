import json

import numpy as np
import pytest
from typer.testing import CliRunner

from evals.__main__ import app
from evals.cases import load
from evals.errors import EvalError
from evals.fit import command
from evals.fit.corpus import trimmed
from evals.fit.regression import Choice, fit_logistic, fit_softmax
from memory_service.retrieval.scorer import load_scorer
from memory_service.retrieval.signals import SIGNALS

TRUTH = np.array([2.0, -1.0, 0.0])


def fit(*arguments):
    return CliRunner().invoke(app, ["fit", *map(str, arguments)], catch_exceptions=False)


def test_the_softmax_fit_finds_the_weights_that_made_its_data():
    chance, choices = np.random.default_rng(0), []
    for _ in range(2000):
        features = chance.standard_normal((8, 3))
        noisy = features @ TRUTH + chance.gumbel(size=8)
        choices.append(Choice(features, noisy == noisy.max(), 1.0))
    assert fit_softmax(choices) == pytest.approx(TRUTH, abs=0.15)


def test_the_logistic_fit_finds_the_weights_that_made_its_data():
    chance = np.random.default_rng(0)
    features = chance.standard_normal((8000, 3))
    labels = features @ TRUTH + chance.logistic(size=8000) > 0
    assert fit_logistic(features, labels, np.ones(8000)) == pytest.approx(TRUTH, abs=0.15)


def test_trimming_keeps_all_the_evidence():
    history = load(command.OWN_CASES["own cases"])[0]
    history = history.model_copy(update={"questions": history.questions[:2]})
    kept = {turn.id for turn in trimmed(history, 1).turns}
    assert {turn for q in history.questions for turn in q.evidence} <= kept
    assert len(kept) < len(history.turns)


def test_a_fit_writes_weights_that_the_service_loads(tmp_path, monkeypatch):
    short = json.loads(command.OWN_CASES["own cases"].read_text("utf-8"))[-2:]
    own = tmp_path / "own.json"
    own.write_text(json.dumps([each | {"questions": each["questions"][:4]} for each in short]))
    monkeypatch.setattr(command, "OWN_CASES", {"own cases": own})
    result = fit("--out", tmp_path / "weights.json")
    weights = load_scorer(tmp_path / "weights.json").signals
    assert list(weights) == list(SIGNALS)
    assert weights["meaning_rank"][0] > 0 > weights["assistant"][0]
    assert all(f"`{name}`" in result.output for name in SIGNALS)


def test_cases_with_no_evidence_are_refused_before_any_work(tmp_path):
    turn = {"id": "t0", "time": "2024-01-01", "text": "Hello"}
    history = {"id": "h", "turns": [turn], "questions": [{"question": "Who?", "evidence": []}]}
    (path := tmp_path / "cases.json").write_text(json.dumps(history))
    with pytest.raises(EvalError, match="nothing to fit"):
        fit(path, "--out", tmp_path / "weights.json")
