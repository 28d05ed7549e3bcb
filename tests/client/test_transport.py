"""Retries and failures, against a scripted server: the real one cannot be made to fail on cue."""

import asyncio
import inspect
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

import memory_client as api
from memory_client import clients

HANG_UP = None
WRITTEN = (202, {"id": "n1", "redacted": 0}, {"X-Memory-Added": "1"})
STATUS = (200, {"memories": 1, "sessions": 0, "pending": 0, "failed": 0, "newer": 1}, {})


class Scripted(BaseHTTPRequestHandler):
    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self)
        if (step := self.server.script.pop(0)) is HANG_UP:
            return
        status, body, headers = step
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.script, server.requests = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005]).start()
        yield server
        server.shutdown()


@pytest.fixture
def pauses(monkeypatch):
    taken = []

    async def pause(seconds):
        taken.append(seconds)

    monkeypatch.setattr(clients, "sleep", taken.append)
    monkeypatch.setattr(clients, "sleep_async", pause)
    return taken


@pytest.fixture(params=["sync", "async"])
def run(request, server, pauses):
    """Apply `act` to a client of either kind, and collect what it gives."""

    def blocking(act, **options):
        with api.Client("ann", **{"url": server.url} | options) as client:
            result = act(client)
            return list(result) if inspect.isgenerator(result) else result

    async def awaiting(act, **options):
        async with api.AsyncClient("ann", **{"url": server.url} | options) as client:
            result = act(client)
            return [item async for item in result] if inspect.isasyncgen(result) else await result

    if request.param == "sync":
        return blocking
    return lambda act, **options: asyncio.run(awaiting(act, **options))


def test_a_write_whose_answer_is_lost_is_resent_under_the_same_key(server, run):
    server.script += [HANG_UP, (503, b"", {}), WRITTEN, WRITTEN]
    assert run(lambda client: client.remember("x")).ids == ["n1"]
    run(lambda client: client.remember("x"))
    *attempts, other = [request.headers["Idempotency-Key"] for request in server.requests]
    assert len(set(attempts)) == 1
    assert other not in attempts


@pytest.mark.parametrize("first", [HANG_UP, (504, b"", {})])
def test_an_append_that_may_have_happened_is_not_resent(server, run, first):
    server.script += [first, WRITTEN]
    with pytest.raises(api.UnavailableError):
        run(lambda client: client.append_to_block("plan", "x"))
    assert len(server.requests) == 1


def test_retry_after_is_obeyed_for_any_request(server, run, pauses):
    server.script += [(429, {"detail": "Slow down."}, {"Retry-After": "7"}), (204, b"", {})]
    run(lambda client: client.forget("m1"))
    assert (pauses, len(server.requests)) == ([7], 2)


def test_an_erasure_says_whether_its_bytes_are_known_to_be_gone(server, run):
    server.script += [(204, b"", {}), (202, b"", {}), (204, b"", {})]
    assert run(lambda client: client.forget_space(wait=True)) is True
    assert run(lambda client: client.forget_space(wait=True)) is False
    assert run(lambda client: client.forget_space()) is False


def test_a_very_long_wait_is_left_to_the_caller(server, run, pauses):
    server.script += [(429, {"detail": "Slow down."}, {"Retry-After": "3600"})]
    with pytest.raises(api.RateLimitedError) as caught:
        run(lambda client: client.status())
    assert (caught.value.retry_after, pauses) == (3600, [])


def test_a_refusal_is_raised_at_once_with_its_details(server, run):
    server.script += [(422, {"status": 422, "detail": "No.", "field": "query", "needed": 9}, {})]
    with pytest.raises(api.InvalidError, match="No") as caught:
        run(lambda client: client.recall("x"))
    assert (caught.value.field, caught.value.numbers) == ("query", {"needed": 9})


def test_a_stopped_service_is_named_after_the_retries(run, pauses):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(api.UnavailableError, match=f"Cannot reach the service at {url}"):
            run(lambda client: client.status(), url=url, retries=3)
    assert len(pauses) == 3


def test_a_service_that_never_answers_times_out(run):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(api.UnavailableError, match="no complete answer"):
            run(lambda client: client.status(), url=url, timeout=0.2, retries=0)


def test_a_compaction_is_not_held_to_the_timeout(server, run, monkeypatch):
    limits, build = [], httpx2.Request.__init__

    def noting(request, *arguments, **options):
        build(request, *arguments, **options)
        limits.append(request.extensions["timeout"]["read"])

    monkeypatch.setattr(httpx2.Request, "__init__", noting)
    server.script += [(204, b"", {}), STATUS]
    run(lambda client: client.compact(), timeout=60)
    run(lambda client: client.status(), timeout=60)
    assert limits == [None, 60]


@pytest.mark.parametrize("answer", [(200, b"<html>", {}), (200, {}, {}), (302, b"", {})])
def test_another_kind_of_server_is_not_taken_for_an_empty_space(server, run, answer):
    server.script += [answer]
    with pytest.raises(api.MemoryServiceError, match="check the URL"):
        run(lambda client: client.status())


def test_a_list_follows_its_cursor(server, run):
    server.script += [
        (200, {"items": [{"id": "a"}], "next": "7"}, {}),
        (200, {"items": [{"id": "b"}], "next": None}, {}),
    ]
    assert run(lambda client: client.spaces()) == ["a", "b"]
    assert server.requests[1].path.endswith("cursor=7")


def test_an_export_that_is_cut_off_raises(server, run):
    start = '{"type": "space", "text": "a\u2028b"}\n'.encode()
    server.script += [(200, start + b'{"type": "end"}\n', {}), (200, start + b'{"ty', {})]
    assert run(lambda client: client.export())[0]["text"] == "a\u2028b"
    with pytest.raises(api.UnavailableError, match="cut off"):
        run(lambda client: client.export())


def test_the_environment_gives_the_address_and_the_key(server, monkeypatch):
    monkeypatch.setenv("MEMORY_URL", server.url + "/behind/proxy/")
    monkeypatch.setenv("MEMORY_API_KEY", "k1")
    server.script += [STATUS]
    with api.Client("ann") as client:
        assert client.for_space("a?b#%2e é").status().memories == 1
    assert server.requests[0].path == "/behind/proxy/v1/spaces/a%3Fb%23%252e%20%C3%A9"
    assert server.requests[0].headers["Authorization"] == "Bearer k1"


@pytest.mark.parametrize("bad", ["", ".", "..", "a/b", "a\n"])
def test_an_id_that_could_change_the_route_is_never_sent(server, bad):
    with api.Client("ann", url=server.url) as client:
        for erase in (client.forget, client.forget_session, client.delete_block, client.for_space):
            with pytest.raises(api.InvalidError):
                erase(bad)
    assert server.requests == []


@pytest.mark.parametrize("url", ["localhost:8700", "ftp://x", "http://", "http://x:99999"])
def test_a_bad_address_names_the_setting(url):
    with pytest.raises(api.SetupError, match="MEMORY_URL"):
        api.Client("ann", url=url)
