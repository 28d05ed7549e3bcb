import pytest

from memory_service.domain.filter import Filter
from memory_service.service import forgetting
from tests.live import ok

MARKER = "zq7marker9xv"


def forget(space, **body):
    response = space.request("POST", "/forget?wait=true", body)
    assert response.status_code == 200, response.text
    return response.json()


def texts(space):
    return [memory["text"] for memory in space.listed()]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(forgetting, "_AT_ONCE", 2)


def test_a_subject_is_previewed_and_then_is_in_no_file_no_log_and_no_audit_entry(
    start, capfd, small_batches
):
    live = start()
    space = live.space()
    told = [f"I miss {MARKER}.", "Lunch was good.", f"Call {MARKER.upper()}?"]
    first, lunch, second = space.say(*told, keep_original=True)
    ok(space.request("PATCH", "/sessions/s", {"title": f"About {MARKER}"}))
    notes = [space.note(f"{MARKER} lives in {city}.", key="home") for city in ("Oslo", "Rome")]
    [alone] = space.say({"role": "system", "content": f"Never name {MARKER}."}, session="other")
    expected = {"count": 5, "ids": [first, second, *notes, alone]}

    assert forget(space, q=MARKER, dry_run=True) == expected
    assert len(space.listed(q=MARKER)) == 5
    assert live.files_holding(MARKER)
    assert forget(space, q=MARKER) == expected

    assert live.files_holding(MARKER) == live.files_holding(MARKER.upper()) == []
    assert space.recalled(MARKER) == [lunch]
    assert [(s["id"], s["title"]) for s in space.listed("/sessions")] == [("s", None)]
    entries = ok(live.http.get("/v1/audit"))["items"]
    assert [(e["action"], e["target"]) for e in entries] == [("forget", n) for n in "221"]
    logged = "".join(capfd.readouterr())
    assert "/forget" in logged
    assert MARKER not in logged.lower()
    space.say({"role": "user", "content": told[0], "id": first})
    assert forget(space, q=MARKER) == {"count": 0, "ids": []}


def test_every_condition_must_hold(space):
    a, b, _ = space.say("Dana one", "Dana two", "Lee", session="a", wait=False)
    [c] = space.say("Dana three", session="b", wait=False)
    assert forget(space, ids=[c, a, "unknown", a], dry_run=True)["ids"] == [a, c]
    assert forget(space, q="dana", ids=[b, c], filter={"session": "a"})["ids"] == [b]
    assert texts(space) == ["Dana one", "Lee", "Dana three"]


def test_blocks_and_other_titles_that_hold_the_words_are_kept_and_named(space):
    space.say("Dana called.", "Lunch.", session="a", wait=False)
    space.say("Cake.", session="b", wait=False)
    for session in "ab":
        ok(space.request("PATCH", f"/sessions/{session}", {"title": "Dana's birthday"}))
    ok(space.request("PUT", "/scratchpad/tasks", {"text": "- write to DANA\n- pack"}))
    assert forget(space, ids=["scratchpad//tasks", "title/b"])["count"] == 0
    preview = forget(space, q="dana", dry_run=True)
    assert preview["kept"] == [
        {"type": "title", "session": "b", "name": None},
        {"type": "scratchpad", "session": None, "name": "tasks"},
    ]
    assert forget(space, q="dana") == preview
    assert [session["title"] for session in space.listed("/sessions")] == [None, "Dana's birthday"]


def test_a_memory_that_is_edited_meanwhile_goes_only_if_it_still_matches(live, monkeypatch):
    space, preview = live.space(), forgetting.Forgetting.preview
    tagged, reworded = space.say("Dana one", "Dana two", wait=False)

    def preview_and_edit(self, access, only, ids):
        assert only == Filter(text="dana")
        found = preview(self, access, only, ids)
        ok(space.request("PATCH", f"/memories/{tagged}", {"metadata": {"seen": True}}))
        ok(space.request("PATCH", f"/memories/{reworded}", {"text": "Lee"}))
        return found

    monkeypatch.setattr(forgetting.Forgetting, "preview", preview_and_edit)
    assert forget(space, q="dana")["ids"] == [tagged]
    assert texts(space) == ["Lee"]


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"dry_run": True},
        {"q": None, "ids": None, "filter": None},
        {"q": ""},
        {"q": " "},
        {"ids": []},
        {"filter": {}},
        {"filter": {"session": None}},
        {"filter": {"metadata": {}}},
        {"q": "a", "filter": {"q": "b"}},
        {"q": "a", "dryrun": True},
    ],
)
def test_a_request_with_no_clear_condition_erases_nothing(live, body):
    space = live.space()
    space.note("a b", wait=False)
    assert space.request("POST", "/forget", body).status_code == 422
    assert texts(space) == ["a b"]


def test_forgetting_does_not_create_a_space(live):
    space = live.space()
    assert forget(space, q="dana") == {"count": 0, "ids": []}
    assert space.name not in live.http.get("/v1/spaces", params={"limit": 1000}).text


def test_a_model_cannot_forget_by_search(live):
    space = live.space()
    space.note("Dana called.", wait=False)
    refused = space.request("POST", "/tools/forget", {"arguments": {"q": "dana"}})
    assert "q is not an argument" in refused.json()["detail"]
    assert texts(space) == ["Dana called."]
