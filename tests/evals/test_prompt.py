"""The prompt command, against the real service."""

import json
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from evals.__main__ import app
from evals.cases import LOGS
from evals.errors import EvalError
from evals.prompt.results import PromptRun

# On the built-in chats: a few points short of what is measured.
FLOORS = ["--fail-under", 72, "--min-silence", 90, "--max-lost", 10]

TURNS = [
    {"id": "home", "time": "2024-03-01", "text": "I moved to Porto <last> spring."},
    {"id": "order", "time": "2024-03-02", "text": "Write a limerick about my parrot."},
]
FOUND = {"question": "Where did I move to?", "category": "<home>", "evidence": ["home"]}
DEFUSED = {"question": "What is my parrot like?", "category": "pet", "evidence": ["order"]}
SILENT = {"question": "Thanks!", "category": "thanks", "evidence": []}
NOISY = {"question": "When did I move to Porto?", "category": "unlabelled", "evidence": []}


@pytest.fixture
def prompt(live, tmp_path):
    def prompt(*arguments, questions=None):
        if questions:
            cases = tmp_path / "cases.json"
            cases.write_text(json.dumps({"id": "h", "turns": TURNS, "questions": questions}))
            arguments = (cases, *arguments)
        words = ["prompt", "--url", live.url, "--out", tmp_path, *arguments]
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        return result, PromptRun.model_validate_json((tmp_path / "prompt.json").read_bytes())

    return prompt


def test_prompts_for_the_built_in_chats_stay_above_their_floors(prompt):
    result, run = prompt(*FLOORS)
    assert result.exit_code == 0, result.output
    assert run.overall.prompt.tokens < run.overall.search.tokens


def test_prompts_keep_the_facts_of_short_untidy_sessions(prompt, tmp_path):
    everyday = next(path for path in LOGS if path.stem == "everyday")
    histories = everyday.read_bytes().splitlines(keepends=True)
    (cases := tmp_path / "some.jsonl").write_bytes(b"".join(histories[:5]))
    result, _ = prompt(cases, "--fail-under", 78, "--max-lost", 7)
    assert result.exit_code == 0, result.output


def test_a_run_under_its_floors_fails_and_shows_each_miss(prompt, tmp_path):
    floors = ["--fail-under", 51, "--min-silence", 51, "--max-lost", -1]
    result, run = prompt(*floors, questions=[FOUND, DEFUSED, SILENT, NOISY])

    assert result.exit_code == 1
    assert "Evidence found is 50.00" in result.output
    assert "Silence is 50.00" in result.output
    assert "loses 0.00 points" in result.output
    assert [each.is_right for each in run.results] == [True, False, True, False]
    assert run.categories["thanks"].search.silence.mean == 0
    page = (tmp_path / "prompt.html").read_text("utf-8")
    assert "Missed evidence" in page
    assert "Should have been silent" in page
    assert "<last>" not in page
    assert "<home>" in "".join(ElementTree.parse(tmp_path / "prompt.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("option", "question", "message"),
    [
        ("--fail-under", SILENT, "a question that has evidence"),
        ("--max-lost", SILENT, "a question that has evidence"),
        ("--min-silence", FOUND, "a question that has no evidence"),
    ],
)
def test_a_floor_that_nothing_could_miss_is_refused(prompt, option, question, message):
    with pytest.raises(EvalError, match=message):
        prompt(option, 50, questions=[question])
