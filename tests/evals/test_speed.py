"""The speed rows run and report. How fast they are is never asserted here."""

import json
from itertools import islice

import psutil
import pytest
from typer.testing import CliRunner

from evals.__main__ import app
from evals.cases import load
from evals.errors import EvalError
from evals.local import LocalService
from evals.speed.compare import side_by_side, unpack
from evals.speed.measurement import Measurement, Reference
from evals.speed.workload import Workload


def speed(*arguments, **env):
    words = ["speed", *map(str, arguments)]
    return CliRunner().invoke(app, words, env=env, catch_exceptions=False)


def test_a_small_run_reports_its_rows_and_leaves_the_users_storage_alone(tmp_path):
    own = tmp_path / "own"
    result = speed(
        *("--rows", "import,scale", "--size", 0.01, "--out", tmp_path),
        MEMORY_DATA_DIR=str(own),
        MEMORY_DATABASE_URL="not a database",
    )
    assert result.exit_code == 0
    figures = json.loads((tmp_path / "speed.json").read_text())["figures"]
    assert [figure["reference"]["name"] for figure in figures] == [
        *("fully indexed", "idle", "limit"),
        *(*["10 turns"] * 6, "limit", *["10 turns"] * 3),
    ]
    assert all(figure["value"] > 0 for figure in figures)
    assert not own.exists()


def test_the_plain_stack_is_measured_in_the_same_run(tmp_path):
    # Torch's threads would otherwise spin, and crawl beside other tests.
    speed("--rows", "conversation", "--size", 0.01, "--out", tmp_path, OMP_WAIT_POLICY="PASSIVE")
    figures = json.loads((tmp_path / "speed.json").read_text())["figures"]
    references = [figure["reference"] for figure in figures]
    assert [each["name"] for each in references] == ["plain stack", "plain stack", "model alone"]
    assert all(each["value"] > 0 for each in references)


def test_two_services_are_measured_side_by_side(live):
    service = LocalService(live.url, psutil.Process(), 0)
    figures = list(side_by_side(Workload.of(load(), 0.01), service, service, "earlier"))
    assert [figure.reference.name for figure in figures[:4]] == [*["earlier"] * 3, "idle"]
    assert all(figure.value > 0 for figure in figures)


def test_a_commit_that_git_does_not_know_is_refused(tmp_path):
    with pytest.raises(EvalError, match="git cannot give the files of no-such-commit"):
        unpack("no-such-commit", tmp_path)


@pytest.mark.parametrize(
    ("value", "bound", "met"),
    [(5, "at most", True), (6, "at most", False), (5, "at least", True), (4, "at least", False)],
)
def test_a_target_is_a_ratio_to_the_reference(value, bound, met):
    assert Measurement("row", "ms", value, Reference("plain", 10), bound, 0.5).met is met


def test_bulk_turns_never_repeat_a_text():
    assert len({turn.text for turn in islice(Workload.of(load(), 1).bulk(), 2000)}) == 2000


@pytest.mark.parametrize("arguments", [("--rows", "ingset"), ("--size", "nan"), ("--size", 0)])
def test_a_bad_option_is_refused(arguments):
    with pytest.raises(EvalError, match=r"no row 'ingset'|--size must be"):
        speed(*arguments)
