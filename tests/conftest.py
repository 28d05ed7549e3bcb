import gc
import os
from contextlib import ExitStack

import pytest
import structlog
from hypothesis import HealthCheck, settings

from evals.postgres import find_programs, throwaway_postgres
from memory_service.settings import Settings

gc.set_threshold(50_000)  # the SDKs leave millions of objects for each full collection to walk
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.live")
# The default draws each traceback with all its variables, which takes seconds.
_plain = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
structlog.configure(processors=[structlog.contextvars.merge_contextvars, _plain])

# A developer's own settings must not reach the services that the tests start.
for _name in list(os.environ):
    if _name.startswith("MEMORY_") and not _name.startswith("MEMORY_TEST_"):
        del os.environ[_name]


def _settings(data_dir, **values):
    return Settings(_env_file=None, **{"data_dir": data_dir, "port": 0, **values})


@pytest.fixture(autouse=True)
def _logging_restored():
    """A command that runs in this process points the logs at a stream that ends with its test."""
    before = structlog.get_config()
    yield
    structlog.configure(**before)


@pytest.fixture
def patient_remember(monkeypatch):
    """The `remember` tool waits until its note can be found, however slow the machine is."""
    monkeypatch.setattr("memory_service.service.tools._INDEXING_SECONDS", 60)


@pytest.fixture(scope="session")
def embedder():
    from memory_service.inference.embedder import load_embedder

    defaults = Settings(_env_file=None)
    return load_embedder(defaults.embedding_model, defaults.cache_dir)


@pytest.fixture(scope="session")
def postgres():
    if (programs := find_programs()) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    with throwaway_postgres(programs) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """Runs a test on both databases. None stands for SQLite."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database()
    return None


@pytest.fixture
def database(database_url, tmp_path):
    from memory_service.server.storage import open_database

    with open_database(_settings(tmp_path, database_url=database_url)) as opened:
        yield opened


@pytest.fixture
def start(tmp_path, embedder):
    """Starts a service of the test's own, from settings and the options of `live.running`."""
    from tests.live import running

    with ExitStack() as stack:

        def start(*, embedder=embedder, data_dir=tmp_path / "data", **values):
            options = {
                name: values.pop(name) for name in values.keys() & {"worker", "clock", "policy"}
            }
            return stack.enter_context(running(_settings(data_dir, **values), embedder, **options))

        start.stop_all = stack.close
        yield start


def _shared_service(embedder, tmp_path_factory, database_url=None):
    from tests.live import running

    return running(_settings(tmp_path_factory.mktemp("data"), database_url=database_url), embedder)


@pytest.fixture(scope="session")
def _on_sqlite(embedder, tmp_path_factory):
    with _shared_service(embedder, tmp_path_factory) as shared:
        yield shared


@pytest.fixture(scope="session")
def _on_postgresql(embedder, tmp_path_factory, postgres):
    with _shared_service(embedder, tmp_path_factory, postgres.new_database()) as shared:
        yield shared


@pytest.fixture
def live(_on_sqlite):
    """A keyless service on SQLite, which tests share by keeping to spaces of their own."""
    return _on_sqlite


@pytest.fixture(params=["sqlite", "postgresql"])
def service(request):
    """Like `live`, but the test runs on both databases."""
    return request.getfixturevalue(f"_on_{request.param}")


@pytest.fixture
def space(service):
    return service.space()
