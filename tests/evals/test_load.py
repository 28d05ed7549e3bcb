import json

import pytest

from evals.cases import Turn
from evals.load.command import load
from evals.load.summary import PhaseSummary
from evals.load.traffic import TimedResponse, Traffic
from tests.live import eventually


@pytest.mark.usefixtures("embedder")  # so that the service does not have to export it
def test_a_tiny_run_is_served_and_reported(tmp_path, capsys):
    load(clients=8, seconds=2, turns=2, surge=16, out=tmp_path)
    report = json.loads((tmp_path / "load.json").read_text())
    for phase in (report["steady"], report["surge"]):
        assert phase["times"]["all served"]["count"] == sum(phase["statuses"].values())
    assert all(sample["service_mb"] > sample["index_mb"] > 0 for sample in report["samples"])
    assert set(report["tenants"]["quiet"]["statuses"]) <= {"200", "202"}
    assert "p99 ms" in capsys.readouterr().out


def test_percentiles_leave_out_what_was_shed_and_errors_are_counted():
    served = [TimedResponse("recall", 200, False, False, ms / 1000) for ms in range(100, 0, -1)]
    others = [
        TimedResponse("write", status, shed, False, 0.002)
        for status, shed in ((503, True), (503, False), (500, False), (0, False))
    ]
    phase = PhaseSummary.of(served + others, clients=1, seconds=10)
    times = phase.times["all served"]
    assert (times.per_second, times.p50_ms, times.p95_ms, times.p99_ms) == (10, 50, 95, 99)
    assert (phase.times["shed"].count, phase.errors, "write" in phase.times) == (1, 3, False)


def test_a_refusal_with_retry_after_counts_as_shed(start):
    live = start(worker=False, max_pending=1)
    turns = [Turn(id="t", time="2024-03-01T09:00:00Z", text="A heron.")]
    with Traffic(live.url, turns, ["Which bird?"]).running(1) as answers:
        eventually(lambda: any(answer.shed for answer in answers))
    phase = PhaseSummary.of(answers, clients=1, seconds=1)
    assert (phase.statuses[429], phase.errors) == (phase.times["shed"].count, 0)
