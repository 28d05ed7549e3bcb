import json

from memory_service.domain.times import to_iso, utc_now
from tests.live import eventually, ok


def fill(space):
    call = {"id": "c", "function": {"name": "trains", "arguments": '{"to": "Braga"}'}}
    ids = space.say(
        {
            "role": "user",
            "name": "Alex",
            "content": "Trains\u2028to Braga?",
            "metadata": {"a": None},
        },
        "Never mind this one.",
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "09:15 and 11:40"},
        ttl_seconds=86_400,
        agent="planner",
    )
    space.erase(f"/memories/{ids[1]}")
    space.note("Alex lives in Lyon.", key="home")
    space.erase(f"/memories/{space.note('Alex lives in Porto.', key='home')}")
    space.note("Answer briefly.", kind="procedural")
    ok(space.request("PATCH", "/memories/" + ids[0] + "?wait=true", {"text": "Trains to Braga?"}))
    ok(space.request("PUT", "/scratchpad/plan?session=s", {"text": "Go by train."}))
    ok(space.request("PATCH", json={"retention_days": 900}))
    return ids[1]


def test_an_export_gives_the_same_space_in_another_installation(live, start, database_url):
    source, target = live.space(), start(database_url=database_url)
    erased, copy = fill(source), target.space(source.name)
    export = source.request("GET", "/export").content

    assert ok(copy.request("POST", "/import", content=export))["imported"] == 6
    again = ok(copy.request("POST", "/import", content=export))
    assert (again["imported"], again["skipped"]) == (0, 6)
    copy.note("Back again?", id=erased)
    eventually(lambda: copy.get()["pending"] == source.get()["pending"] == 0)
    assert copy.request("GET", "/export").content == export
    assert (copy.get(), copy.listed()) == (source.get(), source.listed())
    query = "When do trains leave, and where does Alex live?"
    now = to_iso(utc_now())  # a block ends with the date, which could change between the two
    assert copy.recall(query, now=now)["context"] == source.recall(query, now=now)["context"]


def test_a_long_export_is_whole_and_says_so(live):
    space = live.space()
    ids = space.say(*[{"role": "system", "content": str(n)} for n in range(700)])
    _, *records, end = map(json.loads, space.request("GET", "/export").content.splitlines())
    assert [record["id"] for record in records] == ids
    assert end == {"type": "end", "records": 700}


def test_an_export_that_has_lost_a_line_is_refused(live):
    source, copy = live.space(), live.space()
    source.say("One.", "Two.", wait=False)
    first, _, *rest = source.request("GET", "/export").content.splitlines(keepends=True)
    response = copy.request("POST", "/import", content=b"".join([first, *rest]))
    assert (response.status_code, copy.listed()) == (422, [])
    assert "1 of the 2 records" in response.json()["detail"]
    assert ok(copy.request("POST", "/import", content=b"".join(rest)))["imported"] == 1


def test_a_bad_line_is_named_and_nothing_is_imported(live):
    space = live.space()
    good = {"type": "memory", "id": "n", "kind": "semantic", "text": "x", "created_at": 1}
    for bad in (good | {"kind": "message"}, good | {"id": "a/b"}, {"type": "space", "format": 2}):
        response = space.request(
            "POST", "/import", content=f"{json.dumps(good)}\n{json.dumps(bad)}"
        )
        assert response.status_code == 422
        assert response.json()["detail"].startswith("line 2: ")
    assert space.listed() == []


ODD = [None, -1, 2**63, "", "\ud83d\x00", [""], "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59Z"]


def test_a_line_with_an_odd_value_is_refused_or_can_be_read_back(service):
    call = {"type": "tool_call", "span": [0, 2], "call_id": "c", "tool": "f"}
    when = {"created_at": "2024-03-01T09:00:00Z", "expires_at": "2999-01-01T00:00:00Z"}
    stored = {"session": "s", "agent": "a", "text": "{}", "sources": [], **when}
    turn = {"kind": "message", "role": "assistant", "seq": 1, "name": "N", "parts": [call]}
    changes = [{}, *({name: odd} for name in ("id", "key", *stored, *turn) for odd in ODD)]
    changes += [{"parts": [call | {name: odd}]} for name in call for odd in ODD]
    space, imported = service.space(), 0
    for number, change in enumerate(changes):
        line = {"type": "memory", "id": f"m{number}", **turn, **stored, **change}
        response = space.request("POST", "/import", content=json.dumps(line))
        assert response.status_code in ((200, 422) if change else (200,)), change
        imported += response.json().get("imported", 0)
    exported = space.request("GET", "/export").text.count('"type":"memory"')
    assert exported == len(space.listed()) == imported - 1  # one expired in 1969
    assert space.listed("/sessions")
    ok(space.request("POST", "/sessions/s/context", {}))
    eventually(lambda: space.get()["pending"] == 0)
    assert space.get()["failed"] == 0


def test_an_import_brings_back_no_deleted_block_but_a_person_can_write_it_again(space):
    ok(space.request("PUT", "/scratchpad/plan", {"text": "Go by train."}))
    export = space.request("GET", "/export").content
    space.erase("/scratchpad/plan")
    assert ok(space.request("POST", "/import", content=export))["imported"] == 0
    assert space.get("/scratchpad")["items"] == []
    ok(space.request("PUT", "/scratchpad/plan", {"text": "Go by bus."}))
    assert space.get("/scratchpad/plan")["text"] == "Go by bus."


def test_an_import_cannot_pass_the_limit_on_blocks(space):
    def imported(numbers):
        block = {"type": "block", "text": "x", "created_at": "2024-03-01T00:00:00Z"}
        lines = "\n".join(json.dumps(block | {"name": f"b{number}"}) for number in numbers)
        return space.request("POST", "/import", content=lines)

    assert ok(imported(range(99)))["imported"] == 99
    assert imported(range(98, 101)).json()["limit"] == 100
    assert ok(imported(range(98, 100)))["imported"] == 1


def test_an_imported_retention_period_spares_a_space_that_holds_only_blocks(live):
    source, target = live.space(), live.space()
    ok(source.request("PATCH", json={"retention_days": 1}))
    ok(target.request("PUT", "/scratchpad/plan", {"text": "Go by train."}))
    ok(target.request("POST", "/import", content=source.request("GET", "/export").content))
    assert target.get()["retention_days"] is None


def test_what_redaction_lengthens_past_a_limit_is_refused_so_every_export_can_be_imported(live):
    secret = " postgres://ann:pw1@db/x"
    text = "x " * ((16_000 - len(secret)) // 2) + secret
    assert live.space().request("PUT", "/scratchpad/plan", {"text": text}).status_code == 413
