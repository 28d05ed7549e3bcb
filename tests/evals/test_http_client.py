import socket
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from evals.cases import Turn
from evals.errors import EvalError
from evals.http_client import ServiceClient

NOW = datetime(2024, 1, 1, tzinfo=UTC)


def test_a_full_queue_is_waited_for_as_long_as_the_service_asks(start, monkeypatch):
    service, waits = start(worker=False, max_pending=1), []

    def sleep(seconds):
        waits.append(seconds)
        service.runtime.worker.drain()

    monkeypatch.setattr(
        "evals.http_client.time", SimpleNamespace(sleep=sleep, monotonic=time.monotonic)
    )
    with ServiceClient(service.url) as api:
        api.store("space", [Turn(id=id_, session=id_, time=NOW, text="Hello") for id_ in "ab"])
        assert api.status("space")["memories"] == 2
    assert waits == [5]


def test_a_session_too_long_for_one_request_is_stored_whole(start):
    with ServiceClient(start(worker=False).url) as api:
        api.store("space", [Turn(id=str(n), session="s", time=NOW, text="") for n in range(1001)])
        assert api.status("space")["memories"] == 1001


def test_a_service_that_is_down_is_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        with ServiceClient(url) as api, pytest.raises(EvalError, match=f"No answer from {url}"):
            api.status("space")
