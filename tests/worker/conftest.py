import io
import logging
from contextlib import ExitStack, redirect_stderr

import pytest
import structlog

from memory_service.server.logs import configure_logs
from memory_service.settings import Settings
from tests.live import ok, running
from tests.scripted_llm import scripted_llm
from tests.worker.reviewed import Reviewed


@pytest.fixture(scope="module")
def _llm():
    with scripted_llm() as server:
        yield server


@pytest.fixture
def llm(_llm):
    _llm.reset()
    yield _llm
    _llm.release.set()


@pytest.fixture(scope="module")
def _shared(_llm, embedder, tmp_path_factory):
    started = {}
    with ExitStack() as stack:

        def on(database_url):
            if (is_sqlite := database_url is None) not in started:
                values = {"data_dir": tmp_path_factory.mktemp("data"), "database_url": database_url}
                settings = Settings(_env_file=None, port=0, **values, **_llm.settings)
                started[is_sqlite] = stack.enter_context(running(settings, embedder, worker=False))
            return started[is_sqlite]

        yield on


@pytest.fixture
def with_llm(_shared, start, llm):
    """Gives a service that has `llm`, and whose jobs run only when the test says.

    Tests that choose nothing but the database share one, and each leaves it empty.
    """
    borrowed = []

    def with_llm(database_url=None, **values):
        if values:
            return start(**{"worker": False, **llm.settings, **values}, database_url=database_url)
        borrowed.append(_shared(database_url))
        return borrowed[-1]

    yield with_llm
    for service in borrowed:
        for space in ok(service.http.get("/v1/spaces"))["items"]:
            service.space(space["id"]).erase(wait=False)
        service.runtime.worker.drain()


@pytest.fixture
def logged(capfd, monkeypatch):
    """Gives what has been printed, or logged by the configuration that the commands use."""
    before = structlog.get_config()
    monkeypatch.setattr(logging.root, "handlers", [])
    with redirect_stderr(io.StringIO()) as log:
        configure_logs("json")
    yield lambda: log.getvalue() + "".join(capfd.readouterr())
    structlog.configure(**before)


@pytest.fixture
def begin(with_llm, llm):
    return lambda **values: Reviewed(with_llm(**values), llm)


@pytest.fixture
def reviewed(begin):
    return begin()
