import json

import pytest
import typer

from evals.errors import EvalError
from evals.redaction import command
from evals.redaction.cases import Case, load_cases
from evals.redaction.command import redaction
from evals.redaction.scores import fails, score
from memory_service.text.redaction import Redactor

SECRETS = Redactor(secrets=True, pii=False)


@pytest.fixture(scope="module")
def unseen():
    return score(SECRETS, (case for case in load_cases() if case.unseen))


def test_at_most_a_tenth_of_the_unseen_secrets_are_missed(unseen):
    assert unseen.secrets > 150
    assert unseen.missed <= 0.10 * unseen.secrets


def test_at_most_a_hundredth_of_the_unseen_look_alikes_are_changed(unseen):
    assert unseen.changed <= 0.01 * unseen.harmless


def test_the_cases_that_the_rules_were_tuned_on_stay_mended():
    tuned = score(SECRETS, (c for c in load_cases() + load_cases(hard=True) if not c.unseen))
    assert tuned.missed <= 2
    assert tuned.changed <= 3


def test_every_secret_is_made_up_and_long_enough_to_be_missed():
    cases, off = load_cases(), Redactor(secrets=False, pii=False)
    assert cases == load_cases()
    assert not any(set(case.text) & set("⟦⟧‹›⏎␍") for case in cases)
    assert all(fails(off, case) == (case.secret is not None) for case in cases)


def test_a_secret_that_is_partly_left_counts_as_missed():
    assert fails(SECRETS, Case("", "password=hunter2 tail", "hunter2 tail", unseen=False))


@pytest.fixture
def few_cases(monkeypatch):
    cases = [Case("kind", "password=hunter2", "hunter2", True), Case("kind", "Hello", None, True)]
    monkeypatch.setattr(command, "load_cases", lambda hard=False: [] if hard else cases)
    return cases


def test_the_check_fails_below_the_floors(few_cases):
    redaction(check=True)
    few_cases.append(Case("kind", "Try hunter2", "hunter2", True))
    with pytest.raises(typer.Exit):
        redaction(check=True)


def test_hits_in_a_file_are_listed_without_their_secrets(tmp_path, capsys, few_cases):
    said = ["Hello", "sshpass -p hunter2 ssh host", "password=[REDACTED:password]"]
    path = tmp_path / "chat.json"
    path.write_text(json.dumps([{"role": "user", "content": text} for text in said]))
    redaction([path])
    out = capsys.readouterr().out
    assert "sshpass -p [REDACTED:password]" in out
    assert "1 password" in out
    assert "hunter2" not in out


@pytest.mark.parametrize("content", [None, "", '{"a": 1}'])
def test_a_file_that_cannot_be_read_is_named(tmp_path, content, few_cases):
    path = tmp_path / "chat.json"
    if content is not None:
        path.write_text(content)
    with pytest.raises(EvalError, match=r"chat\.json"):
        redaction([path])
