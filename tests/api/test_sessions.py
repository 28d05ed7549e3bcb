"""Sessions' titles, their order, and the end of their names."""

import json

import pytest

from memory_client import Client
from tests.live import FakeClock, ok

MARKER = "zq7titlemarker"


def on(day, text="Hello."):
    return {"role": "user", "content": text, "created_at": f"2026-03-{day:02}T09:00:00Z"}


def entitle(space, title, session="s"):
    return space.request("PATCH", f"/sessions/{session}", {"title": title}, params={"wait": True})


def titles(space):
    return [session["title"] for session in space.listed("/sessions")]


def test_sessions_are_listed_by_their_latest_turn_across_pages(space):
    for session, day in (("a", 1), ("b", 5), ("c", 5), ("d", 2), ("e", 5)):
        space.say(on(day), session=session, wait=False)
    [latest] = space.say(on(9), session="a", wait=False)
    space.say(on(1), session="b", wait=False)

    def listed(**order):
        return "".join(session["id"] for session in space.listed("/sessions", limit=2, **order))

    assert (listed(), listed(order="recent")) == ("abcde", "aecbd")
    space.erase(f"/memories/{latest}", wait=False)
    assert listed(order="recent") == "ecbda"
    for order in ("oldest", "recent"):
        space.get("/sessions", order=order, cursor="9" * 38)


def test_a_title_is_redacted_and_is_no_memory(space):
    space.say("Hello.", wait=False)
    assert titles(space) == [None]
    titled = ok(entitle(space, "Herons and\n ghp_" + "a1B2c3" * 6))
    assert titled == space.listed("/sessions")[0]
    assert titled["title"].startswith("Herons and [")
    assert (len(space.listed()), space.get()["memories"], titled["messages"]) == (1, 1, 1)
    assert "Herons" not in space.recall("Herons")["context"]


def test_a_title_needs_a_session_and_has_a_limit(live):
    space = live.space()
    assert entitle(space, "Herons").status_code == 404
    space.say("Hello.", wait=False)
    response = entitle(space, "x" * 501)
    assert (response.status_code, response.json()["field"]) == (422, "title")


@pytest.mark.parametrize("how", ["replaced", "removed", "session erased", "last turn erased"])
def test_no_byte_of_an_old_title_stays(live, how):
    space = live.space()
    [turn] = space.say("Hello.")
    ok(entitle(space, MARKER))
    assert live.files_holding(MARKER)
    if how in ("replaced", "removed"):
        ok(entitle(space, "Herons" if how == "replaced" else None))
    else:
        space.erase("/sessions/s" if how == "session erased" else f"/memories/{turn}")
    assert live.files_holding(MARKER) == []


def test_an_import_brings_a_title_but_not_one_that_was_changed_here(service, space):
    space.say("Hello.", wait=False)
    ok(entitle(space, "Herons"))
    copy, lines = service.space(), space.request("GET", "/export").content
    assert ok(copy.request("POST", "/import", content=lines))["imported"] == 1
    assert titles(copy) == ["Herons"]
    for title in ("Cranes", None):
        ok(entitle(copy, title))
        ok(copy.request("POST", "/import", content=lines))
        assert titles(copy) == [title]


@pytest.mark.parametrize("erasure", ["forget", "session", "turns"])
def test_an_import_does_not_bring_back_a_title_that_was_erased(live, erasure):
    space = live.space()
    title = json.dumps({"type": "session", "id": "s", "title": "Dinner with Dana"})
    space.say("Dana is late.", wait=False)
    ok(space.request("POST", "/import", content=title))
    space.say("Soup, please.", wait=False)
    assert space.listed("/sessions")[0]["title"] == "Dinner with Dana"
    if erasure == "forget":
        ok(space.request("POST", "/forget", {"q": "Dana"}))
    elif erasure == "session":
        ok(space.request("DELETE", "/sessions/s"))
    else:
        ok(space.request("POST", "/forget", {"filter": {"session": "s"}}))

    space.say("The bill, please.", wait=False)
    ok(space.request("POST", "/import", content=title))
    assert space.listed("/sessions")[0]["title"] is None
    assert ok(space.request("PATCH", "/sessions/s", {"title": "Dinner"}))["title"] == "Dinner"


def test_the_client_sets_titles_and_lists_by_activity(live):
    with Client(live.space().name, url=live.url) as client:
        for session, day in (("a", 1), ("b", 2)):
            client.add(session, [on(day)])
        assert client.set_title("b", "Herons").title == "Herons"
        assert [session.title for session in client.sessions(order="recent")] == ["Herons", None]


def test_a_sessions_name_goes_when_its_last_turn_expires(start, database_url):
    live = start(clock=(clock := FakeClock()), database_url=database_url, worker=False)
    space = live.space()
    for session in (MARKER, "noted"):
        space.say("Hello.", session=session, ttl_seconds=60, wait=False)
        ok(space.request("PATCH", f"/sessions/{session}", {"title": MARKER}))
    ok(space.request("PUT", "/scratchpad/plan?session=noted", {"text": "Go by train."}))
    clock.advance(minutes=2)
    live.runtime.services.eraser.erasing.erase_expired()
    live.runtime.worker.drain()

    with live.database.read() as tx:
        assert tx.connection.exec_driver_sql("SELECT name FROM sessions").all() == [("noted",)]
    assert len(space.listed("/scratchpad", session="noted")) == 1
    assert MARKER not in space.request("GET", "/export").text
    assert live.files_holding(MARKER) == []
