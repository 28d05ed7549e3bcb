import json

import pytest

from memory_client import Client
from memory_service.domain.filter import Filter
from memory_service.index.protocol import Search
from memory_service.store.spaces import Spaces
from tests.live import FakeClock, eventually, ok, paired

MARKER = "zq7marker9xv"


def points_in(live, embedder, pk):
    [vector], _ = paired(embedder).passages(["anything"])
    search = Search(vector, 10_000)
    return len(live.index.search([pk], Filter(), [search])[0].memories)


def pk_of(live, space):
    with live.database.read() as tx:
        return Spaces().find(tx, space.name).pk


@pytest.mark.parametrize("path", ["/memories/m", "/sessions/s", ""])
def test_erased_text_is_in_no_file_no_log_and_no_vector(start, embedder, capfd, path):
    live = start()
    space = live.space()
    text = f"My {MARKER} secret. " * 400
    space.say({"role": "user", "content": text, "id": "m", "metadata": {"k": MARKER}})
    space.recall(MARKER)
    pk = pk_of(live, space)
    assert live.files_holding(MARKER)
    assert points_in(live, embedder, pk)
    space.erase(path)
    assert live.files_holding(MARKER) == []
    assert points_in(live, embedder, pk) == 0
    assert MARKER not in "".join(capfd.readouterr())


def test_an_edit_erases_the_old_text_and_keeps_the_place(start):
    live = start()
    space = live.space()
    original = {"role": "user", "content": f"I live at {MARKER}.", "id": "m"}
    ids = space.say("Before", original, "After")
    ok(space.request("PATCH", "/memories/m?wait=true", {"text": "I live in Oslo."}))
    space.say(original)
    assert live.files_holding(MARKER) == []
    assert [memory["id"] for memory in space.listed()] == ids
    assert space.recalled("Oslo")[0] == "m"


def test_patched_metadata_is_filtered_on_and_moves_nothing(service):
    space, other = service.space(), service.space()
    note = space.note("A heron.")
    ok(space.request("PATCH", f"/memories/{note}?wait=true", {"metadata": {"space": other.name}}))
    assert space.recalled("heron", filter={"metadata": {"space": other.name}}) == [note]
    assert other.listed() == []


def test_an_erased_memory_is_gone_at_once_and_a_resend_does_not_bring_it_back(space):
    space.note("A heron.", id="n", wait=False)
    space.erase("/memories/n", wait=False)
    assert space.recalled("heron") == []
    space.note("A heron.", id="n")
    assert (space.recalled("heron"), space.listed()) == ([], [])
    assert space.request("GET", "/memories/n").status_code == 404
    space.erase()
    space.note("A heron.", id="n")
    assert space.recalled("heron") == ["n"]


def test_erasing_a_session_takes_its_scratchpad_and_leaves_the_rest(space):
    space.say("Gone.", session="a")
    kept = space.say("Kept.", session="b")
    ok(space.request("PUT", "/scratchpad/plan?session=a", {"text": "Gone too."}))
    space.erase("/sessions/a")
    assert [memory["id"] for memory in space.listed()] == kept
    assert [(s["id"], s["messages"]) for s in space.listed("/sessions")] == [("b", 1)]
    assert space.listed("/scratchpad", session="a") == []


def test_similar_names_are_other_spaces(service):
    *others, doomed = spaces = [service.space(name) for name in ("ann", "Ann", "an_", "ann%")]
    for space in spaces:
        space.note("A heron.", id="n")
    doomed.erase()
    assert [space.recalled("heron") for space in others] == [["n"]] * 3
    with Client("ann", url=service.url) as client:
        names = set(client.spaces())  # every page, since other tests' spaces come first
    assert {"ann", "Ann"} <= names
    assert "ann%" not in names


def test_a_large_space_is_erased_whole_even_if_a_restart_interrupts(start, database_url):
    live = start(worker=False, database_url=database_url)
    space = live.space("big")
    for _ in range(5):
        space.say(*[f"{MARKER} {n}" for n in range(500)], wait=False)
    space.erase(wait=False)
    assert space.get()["memories"] == 0
    start.stop_all()

    live = start(database_url=database_url)
    live.space("big").erase()
    with live.database.read() as tx:
        for table in ("spaces", "sessions", "memories", "jobs"):
            assert tx.connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar() == 0
    assert live.files_holding(MARKER) == []


def test_what_a_model_wrote_goes_with_its_source(space):
    space.say({"role": "user", "content": "I am vegan.", "id": "m"})
    derived = {"text": "Vegan.", "created_at": "2024-01-01T00:00:00Z"}
    lines = [
        derived | {"type": "memory", "id": "n", "kind": "semantic", "sources": ["m"]},
        derived | {"type": "block", "name": "diet", "sources": ["n"]},
    ]
    ok(space.request("POST", "/import", content="\n".join(map(json.dumps, lines))))
    ok(space.request("PATCH", "/memories/m", {"metadata": {"checked": True}}))
    assert (len(space.listed()), len(space.listed("/scratchpad"))) == (2, 1)
    space.erase("/memories/m")
    assert space.listed() == space.listed("/scratchpad") == []


@pytest.mark.parametrize("how", ["ttl", "space", "installation"])
def test_an_expired_memory_is_never_returned_and_is_then_erased(start, database_url, how):
    clock, days = FakeClock(), 2 if how == "installation" else None
    live = start(clock=clock, database_url=database_url, retention_days=days, worker=False)
    space = live.space()
    if how == "space":
        ok(space.request("PATCH", json={"retention_days": 2}))
    ttl = 2 * 86_400 if how == "ttl" else None
    space.note(f"A heron {MARKER}.", id="old", ttl_seconds=ttl, wait=False)
    clock.advance(days=1)
    space.note("A heron again.", id="new", wait=False)
    live.runtime.worker.drain()
    assert set(space.recalled("heron")) == {"old", "new"}

    clock.advance(days=1.5)
    assert space.recalled("heron") == [memory["id"] for memory in space.listed()] == ["new"]
    assert space.request("GET", "/memories/old").status_code == 404
    assert MARKER not in space.request("GET", "/export").text
    live.runtime.services.eraser.erasing.erase_expired()
    live.runtime.worker.drain()
    clock.advance(days=-2.5)
    assert [memory["id"] for memory in space.listed()] == ["new"]
    assert live.files_holding(MARKER) == []


def test_the_worker_erases_expired_memories_by_itself(start):
    live = start()
    live.space().note(MARKER, ttl_seconds=0.01, wait=False)
    eventually(lambda: not live.files_holding(MARKER))


def test_compaction_comes_due_after_a_removal_and_on_demand(start, monkeypatch):
    clock, runs = FakeClock(), []
    live = start(clock=clock)
    erasing, space, compact = live.runtime.services.eraser.erasing, live.space(), live.index.compact
    monkeypatch.setattr(live.index, "compact", lambda: runs.append(compact()))
    kept = space.note("A heron.")
    space.erase(f"/memories/{space.note('Gone.')}")
    for hours, expected in ((1, 0), (6, 1), (7, 1)):
        clock.advance(hours=hours)
        erasing.compact_if_due()
        assert len(runs) == expected
    assert live.http.post("/v1/compact").status_code == 204
    assert (len(runs), space.recalled("heron")) == (2, [kept])
    space.erase(f"/memories/{space.note('Gone too.')}")
    clock.advance(days=-365)
    erasing.compact_if_due()
    assert len(runs) == 3
