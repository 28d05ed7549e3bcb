from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_service.api import waiting
from memory_service.service.keys import ANYONE
from tests.live import ok

MESSAGES = "/sessions/s/messages"
JSON = {"Content-Type": "application/json"}


def turn(content="hello", **fields):
    return {"role": "user", "content": content, **fields}


def post(space, *messages, **options):
    return space.request("POST", MESSAGES, {"messages": list(messages)}, **options)


def test_a_message_comes_back_as_it_was_stored(space):
    given = turn("I moved.", id="m1", name="Alex", created_at=1709283600, metadata={"a": [1]})
    response = space.request("POST", MESSAGES, {"messages": [given], "agent": "planner"})
    assert (response.status_code, response.json()) == (202, {"ids": ["m1"], "redacted": 0})
    stored = space.get("/memories/m1")
    assert stored.pop("updated_at") > stored["created_at"]
    assert stored == {
        "origin": "api",
        "id": "m1",
        "kind": "message",
        "session": "s",
        "role": "user",
        "name": "Alex",
        "agent": "planner",
        "key": None,
        "text": "I moved.",
        "created_at": "2024-03-01T09:00:00Z",
        "expires_at": None,
        "superseded": False,
        "metadata": {"a": [1]},
    }


@pytest.mark.parametrize(
    "time", ["2024-03-01T09:00:00", "2024-03-01 10:00:00+01:00", 1709283600.0, "1709283600"]
)
def test_times_go_out_as_utc(live, time):
    space = live.space()
    note = space.note("x", wait=False, created_at=time)
    assert space.get(f"/memories/{note}")["created_at"] == "2024-03-01T09:00:00Z"


def test_waiting_gives_201_once_indexed_and_202_if_that_takes_too_long(start, monkeypatch):
    assert post(start().space(), turn(), params={"wait": True}).status_code == 201
    start.stop_all()
    monkeypatch.setattr(waiting, "PATIENCE_SECONDS", 0.05)
    assert post(start(worker=False).space(), turn(), params={"wait": True}).status_code == 202


def test_every_message_shape_is_stored(space):
    call = {"id": "c", "function": {"name": "f", "arguments": "{}"}}
    space.say(
        turn([{"type": "text", "text": "Look"}, {"type": "image", "source": {}}], unknown=1),
        {"role": "assistant", "content": None, "tool_calls": [call], "refusal": None},
        {"role": "tool", "tool_call_id": "c", "content": "42"},
        turn(""),
    )
    assert [m["text"] for m in space.listed(MESSAGES)] == ["Look\n[image]", "f({})", "42", ""]


def test_order_is_that_of_writing_whatever_the_times(space):
    ids = space.say(turn("a", created_at="2030-01-01"), turn("b", created_at="2020-01-01"))
    ids += space.say(turn("c", created_at="2010-01-01"))
    assert [m["id"] for m in space.listed(MESSAGES, limit=2)] == ids


def test_a_resent_id_changes_nothing_and_other_content_stores_none_of_the_request(space):
    first, again = (post(space, turn("one", id="m1")) for _ in range(2))
    assert first.json() == again.json()
    assert (first.headers["X-Memory-Added"], again.headers["X-Memory-Added"]) == ("1", "0")
    assert post(space, turn("new", id="m2"), turn("two", id="m1")).status_code == 409
    assert post(space, turn("a", id="m3"), turn("b", id="m3")).status_code == 409
    assert [m["text"] for m in space.listed()] == ["one"]


def test_an_idempotency_key_covers_a_whole_request(space):
    key = {"headers": {"Idempotency-Key": "k1"}}
    first = ok(post(space, turn("a"), turn("b"), **key))
    assert ok(post(space, turn("a"), turn("b"), **key)) == first
    assert post(space, turn("a"), turn("other"), **key).status_code == 409
    assert post(space, turn("a"), **key).status_code == 409
    assert space.get()["memories"] == 2


def test_the_same_id_sent_many_times_at_once_is_one_memory(space):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: post(space, turn(id="m1")).status_code, range(16)))
    assert set(answers) == {202}
    assert len(space.listed()) == 1


def test_parallel_writes_to_two_spaces_with_the_same_ids_do_not_cross(service):
    spaces = [service.space(), service.space()]
    work = [(space, f"m{number}") for number in range(10) for space in spaces]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda job: job[0].say(turn(f"{job[0].name} {job[1]}", id=job[1])), work))
    for space in spaces:
        found = space.recall("space", raw=True, limit=50)["snippets"]
        assert {s["text"] for s in found} == {f"{space.name} m{number}" for number in range(10)}


def test_the_latest_note_with_a_key_wins_for_good(space):
    porto = space.note("Alex lives in Porto.", key="home", created_at="2024-03-01")
    lyon = space.note("Alex lives in Lyon.", key="home", created_at="2020-03-01")
    assert space.recalled("Where does Alex live?") == [porto]
    oslo = space.note("Alex lives in Oslo.", key="home", created_at="2025-03-01")
    assert space.recalled("Where does Alex live?") == [oslo]
    space.erase(f"/memories/{oslo}")
    assert space.recalled("Where does Alex live?") == []
    assert [m["id"] for m in space.listed()] == [porto, lyon]


@pytest.mark.parametrize("escape", ["\\ud83d", "\\u0000"])
def test_characters_that_no_database_keeps_are_replaced(space, escape):
    body = f'{{"text": "ok {escape}", "id": "n", "metadata": {{"{escape}": "{escape}"}}}}'
    ok(space.request("POST", "/notes?wait=true", content=body, headers=JSON))
    assert space.get("/memories/n")["text"] == "ok \ufffd"
    query = f'{{"query": "ok {escape}"}}'
    assert ok(space.request("POST", "/recall", content=query, headers=JSON))["snippets"]


def test_secrets_are_redacted_everywhere_before_they_are_stored(start):
    live, secret = start(), "ghp_" + "aB3dE5gH7j" * 3 + "K9mN1p"
    space = live.space()
    call = {"id": "c", "function": {"name": "login", "arguments": f'{{"token": "{secret}"}}'}}
    message = {"role": "assistant", "content": f"Using {secret}", "tool_calls": [call]}
    assert ok(post(space, message | {"id": "m", "metadata": {"k": secret}}))["redacted"] == 3
    assert ok(space.request("PUT", "/scratchpad/b", {"text": secret}))["redacted"] == 1
    assert ok(space.request("PATCH", "/memories/m", {"metadata": {"j": secret}}))["redacted"] == 1
    memory = live.runtime.services.memories.get(ANYONE.reading(space.name), "m")
    assert memory.parts[1].span.of(memory.text).startswith('{"token": "[REDACTED')
    assert live.files_holding(secret) == []


def test_a_full_queue_answers_429_but_takes_a_resend(start):
    space = start(worker=False, max_pending=2).space()
    ok(post(space, turn(id="a"), turn(id="b")))
    refused = post(space, turn(id="c"))
    assert (refused.status_code, "Retry-After" in refused.headers) == (429, True)
    assert post(space, turn(id="a")).status_code == 202
