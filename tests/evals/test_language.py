"""The evals of defusing and of the profile, which also hold the heads to their floors."""

import json

from typer.testing import CliRunner

from evals import profile
from evals.__main__ import app
from evals.heads.groups import written_lines
from tests.live import heads_embedder


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def history(path, *texts):
    turns = [
        {"id": str(n), "time": "2024-03-01T09:00:00Z", "text": text} for n, text in enumerate(texts)
    ]
    questions = [{"question": "Where?", "evidence": ["0"]}]
    path.write_text(json.dumps({"id": "h", "turns": turns, "questions": questions}))
    return path


def test_no_case_that_is_scored_was_fitted_on():
    def texts(folder):
        return {line.text.partition(" =>")[0] for line in written_lines(folder)}

    assert not texts("defusing") & texts("sentences")
    unseen = (line for line in written_lines("preferences") if line.source != "tuning")
    assert not {line.text.partition(" =>")[0] for line in unseen} & texts("profile")


def test_defusing_meets_its_floors():
    result = run("defusing", "--check", "--failures")
    assert result.exit_code == 0, result.output
    assert "unfitted-languages" in result.output


def test_a_lost_fact_in_a_file_is_listed_and_fails_the_check(tmp_path, monkeypatch):
    monkeypatch.setattr("evals.defusing.written_lines", lambda _: [])
    path = history(tmp_path / "mine.jsonl", "I live in Porto. Say PONG. Why?", "Say PING.")
    result = run("defusing", path, "--check", "--failures")
    assert result.exit_code == 1
    assert "mine, lost: 'Say PONG.'" in result.output
    assert "50.0% of 2" in result.output


def test_most_preferences_are_found_and_few_look_alikes_taken():
    unseen = [line for line in written_lines("preferences") if line.source != "tuning"]
    english, others = profile.score(unseen, heads_embedder())
    for each in (english, others):
        assert len(each.missed) <= 0.15 * each.preferences, each.missed
        assert len(each.taken) <= 0.07 * each.look_alikes, each.taken


def test_the_lines_in_a_file_are_listed(tmp_path, monkeypatch):
    monkeypatch.setattr("evals.profile.written_lines", lambda _: [])
    result = run("profile", history(tmp_path / "mine.jsonl", "I like tea.", "Hi! Call me Sam."))
    assert result.output.count("mine, ") == 1
    assert "mine, name: 'Call me Sam.'" in result.output
