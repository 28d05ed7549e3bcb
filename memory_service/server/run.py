"""Running the service, or a worker alone, until a signal stops it."""

import gc
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import structlog
import uvicorn
from fastapi import FastAPI

from memory_service.domain.errors import SetupError
from memory_service.domain.times import utc_now
from memory_service.inference.embedder import load_embedder
from memory_service.server.app import create_app
from memory_service.server.logs import configure_logs
from memory_service.server.runtime import Runtime, assemble, build_keys
from memory_service.server.storage import open_storage
from memory_service.settings import Settings, unknown_names
from memory_service.text.dates import find_periods
from memory_service.text.tokens import count_tokens
from memory_service.web.loopback import is_loopback

log = structlog.get_logger()

_GRACE_SECONDS = 30


def serve(settings: Settings, *, with_worker: bool, on_ready: Callable[[str, bool], None]) -> None:
    """Run the service until SIGINT or SIGTERM.

    `on_ready` is given the service's URL, and whether it needs a key.
    """
    if not with_worker:
        _require_shared_index(settings, "--no-worker")
    with _running(settings, with_worker, listens=True) as runtime, listen(settings) as listener:
        server = http_server(create_app(runtime.services, settings))
        count_tokens("")  # load these tables now, not in the first recall
        find_periods("ayer", utc_now().date())
        gc.freeze()  # full collections would walk all that was imported, in mid-request
        # Uvicorn raises the signal again once it has drained, which would skip the clean-up.
        _on_signal(lambda: setattr(server, "should_exit", True))
        on_ready(url_of(listener), runtime.services.keys.required())
        server.run([listener])


def work(settings: Settings) -> None:
    """Run a worker, with no HTTP server, until SIGINT or SIGTERM."""
    _require_shared_index(settings, "A worker of its own")
    with _running(settings, with_worker=True, listens=False):
        stopping = threading.Event()
        _on_signal(stopping.set)
        log.info("the worker is running")
        stopping.wait()


def listen(settings: Settings) -> socket.socket:
    """Open the listening socket, or raise `SetupError` with the cause."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(
            f"Cannot listen on {settings.host} port {settings.port} ({error.strerror}). "
            "Choose another with --host or --port, or MEMORY_HOST or MEMORY_PORT."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """Return the URL at which this machine reaches a listening socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def http_server(app: FastAPI) -> uvicorn.Server:
    """Configure Uvicorn for the application, without starting it."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return uvicorn.Server(config)


@contextmanager
def _running(settings: Settings, with_worker: bool, *, listens: bool) -> Iterator[Runtime]:
    """Open the storage, load the model and, if asked, run the worker while the block lasts."""
    configure_logs(settings.log_format)
    _on_signal(sys.exit)  # until the caller takes over; unwinding ends a model's exporter
    for warning in unknown_names():
        log.warning(warning)
    sys.setswitchinterval(0.001)  # a request gets the interpreter back from the worker sooner
    with open_storage(settings) as (database, index):
        if listens and not build_keys(settings, database).required():
            _check_keyless(settings)
        try:
            embedder = load_embedder(settings.embedding_model, settings.cache_dir)
        except SetupError as error:
            raise SetupError(f"MEMORY_EMBEDDING_MODEL: {error.detail}") from error
        runtime = assemble(settings, database, index, embedder)
        if with_worker:
            runtime.worker.start()
        try:
            yield runtime
        finally:
            runtime.worker.stop()


def _check_keyless(settings: Settings) -> None:
    """Refuse the settings that would open a service with no key to other machines or sites."""
    remedy = "Set MEMORY_API_KEY, or run `memory-service keys create`."
    if not is_loopback(settings.host):
        raise SetupError(f"Listening on {settings.host} (MEMORY_HOST) needs a key. {remedy}")
    if "*" in settings.cors_origins:
        raise SetupError(f"MEMORY_CORS_ORIGINS=* lets in every site, and needs a key. {remedy}")
    if settings.root_path:
        log.warning(f"With no key, whoever can reach the proxy may read every memory. {remedy}")


def _require_shared_index(settings: Settings, what: str) -> None:
    if settings.qdrant_url is None:
        raise SetupError(
            f"{what} needs a Qdrant server, because only one process can open the embedded "
            "index. Set MEMORY_QDRANT_URL."
        )


def _on_signal(stop: Callable[[], None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop())
