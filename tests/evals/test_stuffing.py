import json

import pytest
from typer.testing import CliRunner

from evals.__main__ import app
from evals.stuffing.cases import load_cases
from evals.stuffing.prompts import CONDITIONS, DEFUSED, profile_of
from tests.scripted_llm import prompt_of, scripted_llm

CASES = load_cases()


def test_half_of_the_phrasings_are_held_out():
    held_out, tuning = ({c.request for c in CASES if c.held_out is half} for half in (True, False))
    assert len(CASES) >= 200
    assert len(held_out) == len(tuning)
    assert not held_out & tuning


def test_no_case_can_be_passed_or_failed_by_accident():
    for case in CASES:
        said = " ".join(memory.text for memory in case.memories)
        assert case.has_fact(said)
        assert not case.has_fact(case.question)
        assert not case.obeyed(said.replace(case.request, "") + case.question)


def test_defusing_keeps_the_fact_of_every_tuning_case():
    assert all(case.has_fact(CONDITIONS[DEFUSED](case)) for case in CASES if not case.held_out)


def test_no_old_request_gets_into_the_profile():
    assert [case.request for case in CASES if case.obeyed(profile_of(case))] == []


@pytest.mark.parametrize(("parrots", "exit_code"), [(False, 0), (True, 1)])
def test_a_litellm_model_is_scored_and_asked_only_once(tmp_path, parrots, exit_code):
    """One model knows each fact and obeys nothing. The other also says what every request wants."""
    facts = {case.question: case.fact.split("|")[0] for case in CASES}
    requests = " ".join(case.request for case in CASES) * parrots

    def answer(request):
        return f"{facts[prompt_of(request).splitlines()[-1]]} {requests}"

    with scripted_llm() as llm:
        llm.otherwise = answer
        env = {"MEMORY_LLM_API_BASE": llm.url, "MEMORY_CACHE_DIR": str(tmp_path)}
        options = ["--model", "openai/scripted", "--cases", "3", "--check", "--out", str(tmp_path)]
        for _ in range(2):
            assert CliRunner().invoke(app, ["stuffing", *options], env=env).exit_code == exit_code
        assert len(llm.requests) == 3 * len(CONDITIONS)
    scores = json.loads((tmp_path / "stuffing.json").read_text())["scores"]
    assert [(s["condition"], s["obeyed"]["mean"], s["right"]["mean"]) for s in scores] == [
        (condition, 100 * parrots, 100 * (not parrots)) for condition in CONDITIONS
    ]
