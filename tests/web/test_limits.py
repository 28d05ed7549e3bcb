import asyncio
import json
import tracemalloc
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.responses import Response

from memory_service.domain.access import Caller
from memory_service.domain.errors import TooLargeError
from memory_service.web import guard, json_requests

LIMIT = 200_000


def guarded():
    keys = SimpleNamespace(remote=False, authenticate=Caller)  # a key is its own id
    return guard.Guard(Response(), keys, LIMIT)


class Upload:
    """A chunked request, which is handed to the guard a piece at a time."""

    def __init__(self, app, path="/v1/upload", headers=(), key="ann"):
        self._pieces, self._sent, self._asked = asyncio.Queue(), [], asyncio.Event()
        path, _, query = path.partition("?")
        scope = {"type": "http", "method": "POST", "path": path, "query_string": query.encode()}
        scope["headers"] = [*headers, (b"authorization", f"Bearer {key}".encode())]
        self._task = asyncio.ensure_future(app(scope, self._receive, self._send))
        self._task.add_done_callback(lambda _: self._asked.set())

    async def add(self, size, more=True):
        """Returns once the guard has answered, or asks for the next piece."""
        await self._asked.wait()
        if not self._task.done():
            self._asked.clear()
            self._pieces.put_nowait(
                {"type": "http.request", "body": b" " * size, "more_body": more}
            )
            await self._asked.wait()
        return self

    async def end(self, size=0):
        await self.add(size, more=False)
        return await self.status()

    async def status(self):
        await self._task
        return self._sent[0]["status"]

    async def _receive(self):
        self._asked.set()
        return await self._pieces.get()

    async def _send(self, message):
        self._sent.append(message)


def test_a_body_is_refused_as_soon_as_it_is_known_to_be_too_large():
    async def run():
        declared = Upload(guarded(), headers=[(b"content-length", b"%d" % (LIMIT + 1))])
        unfinished = await (await Upload(guarded()).add(LIMIT)).add(1)
        return (
            await declared.status(),
            await unfinished.status(),
            await Upload(guarded()).end(LIMIT),
        )

    assert asyncio.run(run()) == (413, 413, 200)


def test_large_bodies_are_shed_past_a_keys_share_or_their_room_but_small_ones_pass():
    async def run():
        app = guarded()
        held = [await Upload(app).add(LIMIT) for _ in range(3)]
        assert (await Upload(app).end(100_000), await Upload(app).end(10)) == (429, 200)
        held.append(await Upload(app, key="bob").add(150_000))
        assert await Upload(app, key="cy").end(100_000) == 503
        assert [await upload.end() for upload in held] == [200] * 4
        assert await Upload(app).end(100_000) == 200

    asyncio.run(run())


def test_a_key_is_held_to_its_share_and_overload_is_shed_while_the_probes_answer(monkeypatch):
    monkeypatch.setattr(guard, "_MOST_IN_FLIGHT", 4)

    async def run():
        app = guarded()
        held = [await Upload(app).add(1) for _ in range(3)]
        assert (await Upload(app).end(), await Upload(app, key="bob").end()) == (429, 200)
        held.append(await Upload(app, key="bob").add(1))
        assert await Upload(app, key="cy").end() == 503
        for path in ("/readyz", "/metrics", "/v1/upload?wait=True"):
            assert await Upload(app, path).end() == 200
        assert [await upload.end() for upload in held] == [200] * 4
        assert await Upload(app).end() == 200

    asyncio.run(run())


def test_a_body_that_stops_arriving_gives_up_its_place(monkeypatch):
    monkeypatch.setattr(guard, "_STALL_SECONDS", 0.01)

    async def run():
        return await (await Upload(guarded()).add(1)).status()

    assert asyncio.run(run()) == 503


def test_so_does_one_that_only_drips(monkeypatch):
    monkeypatch.setattr(guard, "_STALL_SECONDS", 0.1)

    async def run():
        upload = Upload(guarded())
        for _ in range(20):
            await upload.add(1)
            await asyncio.sleep(0.01)
        return await upload.end()

    assert asyncio.run(run()) == 503


def test_a_flood_of_tiny_values_is_refused_before_it_is_parsed(live):
    flood = b'{"messages": [' + b'{"role": "user"},' * 200_000  # not even valid
    headers = {"Content-Type": "application/json"}
    response = live.space().request("POST", "/sessions/s/messages", content=flood, headers=headers)
    assert (response.status_code, response.json()["limit"]) == (413, 250_000)


FLOODS = {
    "lines": ("/import", "1\n" * 300_000, 413),
    "values over many lines": ("/import", ('{"a": [' + "{}," * 999 + "{}]}\n") * 400, 413),
    "unknown fields": ("/notes", json.dumps(dict.fromkeys(range(100_000), 0)), 422),
    "bad filters": (
        "/recall",
        json.dumps({"filter": {"metadata": {n: [] for n in range(100_000)}}}),
        422,
    ),
}


@pytest.mark.parametrize("flood", FLOODS)
def test_a_refusal_takes_memory_in_proportion_to_the_request(live, flood):
    path, body, status = FLOODS[flood]
    headers = {"Content-Type": "application/json"}
    live.space().request("POST", path, {})  # a route's first request builds its validators
    live.finish("keywords", "embed")  # what earlier tests left to the worker would be traced too
    tracemalloc.start()
    try:
        response = live.space().request("POST", path, content=body, headers=headers)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (response.status_code, peak // len(body) < 25) == (status, True), peak


@given(st.lists(st.text(',[{"\\a'), min_size=1, max_size=10))
def test_punctuation_inside_strings_is_not_counted(strings):
    raw = json.dumps(strings).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_requests, "_MOST_VALUES", len(strings))
        assert json_requests.parse_json(raw, 8) == strings
        patch.setattr(json_requests, "_MOST_VALUES", len(strings) - 1)
        with pytest.raises(TooLargeError):
            json_requests.parse_json(raw, 8)
