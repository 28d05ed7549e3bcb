import asyncio
import json
import threading
from contextlib import closing
from http.client import HTTPConnection

from memory_service.domain.errors import UnavailableError
from memory_service.service.threads import Threads
from memory_service.store import backlog
from memory_service.web import guard
from tests.live import eventually, ok


def test_waiters_past_a_keys_share_get_429_and_a_hang_up_frees_a_place(start, monkeypatch):
    monkeypatch.setattr(guard, "_MOST_WAITING", 4)
    live = start(worker=False, api_key="owner")
    space, noisy = live.space(), ok(live.http.post("/v1/keys", json={}))["key"]
    headers = {"Authorization": f"Bearer {noisy}", "Content-Type": "application/json"}

    def waiter(text):
        http = HTTPConnection(live.url.removeprefix("http://"))
        http.request("POST", f"{space.path}/notes?wait=true", json.dumps({"text": text}), headers)
        return http

    def status_of_another():  # an empty request, which is refused at once if it gets a place
        return space.request("POST", "/notes?wait=true", {}, headers=headers).status_code

    space.note("first", wait=False)
    held = [waiter(f"note {number}") for number in range(3)]
    eventually(lambda: len(space.listed()) == 4)
    with closing(waiter("refused")) as http:
        refusal = http.getresponse()
        assert (refusal.status, refusal.getheader("Retry-After")) == (429, "1")
    assert len(space.listed()) == 4
    assert space.request("POST", "/notes?wait=true", {}).status_code == 422
    assert live.http.get("/metrics", headers=headers).status_code == 200
    for http in held:
        http.close()
    eventually(lambda: status_of_another() == 422, seconds=20)


def test_a_flood_from_one_space_or_key_leaves_threads_for_the_others():
    async def run():
        threads, release = Threads(), threading.Event()
        floods = [("ann", "busy"), *(("bob", f"space {number}") for number in range(20))]
        stuck = [
            asyncio.ensure_future(threads.queue_for(*tenant).run(release.wait))
            for tenant in floods
            for _ in range(20)
        ]
        others = threads.queue_for("ann", "calm"), threads.queue_for("cy", "busy"), threads.reserved
        try:
            await asyncio.sleep(0)
            async with asyncio.timeout(20):
                return [await queue.run(lambda: "served") for queue in others]
        finally:
            release.set()
            await asyncio.gather(*stuck)

    assert asyncio.run(run()) == ["served"] * 3


def test_metrics_answer_while_the_database_is_down(live, monkeypatch):
    def down(*_):
        raise UnavailableError("down")

    assert "memory_database_up 1.0" in live.http.get("/metrics").text
    monkeypatch.setattr(backlog, "summary", down)
    metrics = live.http.get("/metrics").text
    assert "memory_database_up 0.0" in metrics
    assert "memory_jobs_waiting" not in metrics
