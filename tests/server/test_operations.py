import re
import socket
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from structlog.contextvars import merge_contextvars
from structlog.testing import capture_logs

from memory_service import metrics
from memory_service.domain.errors import SetupError, UnavailableError
from tests.live import eventually

DOCS = Path(__file__).parents[2] / "docs"


def sample(live, name, **labels):
    families = text_string_to_metric_families(live.http.get("/metrics").text)
    samples = (each for family in families for each in family.samples)
    return next(each.value for each in samples if (each.name, each.labels) == (name, labels))


def test_metrics_show_latency_and_the_queue_but_no_names(start):
    live = start(worker=False)
    space = live.space("a-private-name")
    space.note("A heron.", wait=False)
    space.recall("heron")
    text = live.http.get("/metrics").text
    assert 'memory_jobs_waiting{task="keywords"} 1.0' in text
    assert 'route="POST /v1/spaces/{space}/recall"' in text
    assert 'memory_stage_seconds_count{stage="fence"}' in text
    assert "private" not in text


def test_the_gauges_show_a_stalled_worker_and_an_index_that_is_down(start, monkeypatch):
    live = start(worker=False)
    live.space().note("A heron.", wait=False)
    first, second = (sample(live, "memory_oldest_job_seconds", task="keywords") for _ in "12")
    assert 0 < first < second
    live.runtime.worker.drain()
    assert sample(live, "memory_oldest_job_seconds", task="keywords") == 0
    assert sample(live, "memory_index_up") == 1

    def down():
        raise UnavailableError("The index is down.")

    monkeypatch.setattr(live.index, "stamp", down)
    assert sample(live, "memory_index_up") == 0


def test_the_alerts_name_only_metrics_that_exist_and_the_manual_names_them_all(live):
    served = set(re.findall(r"^# TYPE (memory_\w+)", live.http.get("/metrics").text, re.MULTILINE))
    served = {name for name in served if not name.endswith("_created")}

    def named(page):
        return set(re.findall(r"\b(memory_\w+?)(?:_count|_bucket)?\b", (DOCS / page).read_text()))

    assert set() < named("alerts.yml") <= served
    assert named("operations.md") == served


def test_a_workers_metrics_port_that_is_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SetupError, match="--metr"):
        metrics.expose(*taken.getsockname())


def test_a_request_is_logged_under_its_id_without_its_words(live):
    with capture_logs(processors=[merge_contextvars]) as lines:
        live.space("private").request("GET", "/memories/x", headers={"X-Request-Id": "r-7"})
        (line,) = eventually(lambda: [each for each in lines if each.get("request") == "r-7"])
    assert (line["route"], line["status"]) == ("GET /v1/spaces/{space}/memories/{id}", 404)
    assert "private" not in str(line)
