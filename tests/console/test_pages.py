import json
import re
from datetime import timedelta

from memory_service.domain.times import utc_now
from memory_service.service.spaces import SpaceManager
from memory_service.store import jobs
from tests.console.visitor import MARKER, field, furnish, home, marked, says, stored
from tests.live import ok


def test_paging_reaches_every_space_session_message_and_note_once(start, visit):
    live = start(worker=False)
    space, visitor = live.space("many"), visit(live)
    texts = [f"item{number}" for number in range(35)]
    space.say("Hello.", *texts, wait=False)
    for text in texts:
        space.note(text, kind="episodic", wait=False)
        space.say("Hello.", session=text, wait=False)
        live.space(text).note("Hello.", wait=False)
    space.note("A fact.", wait=False)

    def listed(path):
        pages = visitor.every_page(path)
        assert len(pages) == 2
        return [item for page in pages for item in re.findall(r">(item\d+|A fact.)<", page.text)]

    assert listed("/console") == listed(home(space) + "/sessions/s") == texts
    for path in ("/sessions", "/sessions/s?newest=1", "/notes?kind=episodic"):
        assert listed(home(space) + path) == texts[::-1]

    found = visitor.post(home(space) + "/sessions", words="item")
    rest = visitor.post(home(space) + "/sessions", words="item", cursor=field(found, "cursor"))
    assert re.findall(r"<bdi>(item\d+)<", found.text + rest.text) == texts[::-1]


def test_a_long_text_is_shown_in_part_and_can_be_read_and_edited_whole(start, visit):
    live = start(worker=False)
    space, visitor = live.space(), visit(live)
    text = "".join(f"Línea {number} <b>\n" for number in range(7000))
    space.note(text, id="n", wait=False)
    assert stored(visitor.get(home(space) + "/notes")) == [text[:100_000]]
    parts = visitor.every_page(home(space) + "/memories/n")
    assert (len(parts), "".join(stored(part)[0] for part in parts)) == (2, text)
    assert stored(visitor.follow(visitor.get(home(space)), "Read on")) == stored(parts[1])
    deep = visitor.post(home(space) + "/search", query="Línea 6999")
    assert marked(visitor.follow(deep, "Open")) == ["Línea 6999"]

    edit, longer = home(space) + "/memories/n/edit", text * 9
    visitor.post(edit, text=longer, version=field(visitor.get(edit), "version"))
    assert space.get("/memories/n")["text"] == longer


def test_a_rule_is_added_with_its_key_and_a_redaction_is_told(live, visit):
    space, visitor = live.space(), visit(live)
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    added = visitor.post(
        home(space) + "/notes/new", text=f"Be brief.\r\nUse {secret}", kind="procedural", key="tone"
    )
    (note,) = space.listed()
    assert (note["kind"], note["key"]) == ("procedural", "tone")
    assert note["text"].startswith("Be brief.\nUse [REDACTED")
    assert ("were redacted" in added.text, secret in added.text) == (True, False)


def test_a_note_names_the_agent_that_wrote_it(live, visit):
    space = live.space()
    space.note("The hall seats 140.", agent="scout", wait=False)
    assert "by <bdi>scout</bdi>" in visit(live).get(home(space) + "/notes").text


def test_a_refused_form_says_why_and_keeps_the_typing(live, visit):
    space, visitor = furnish(live.space()), visit(live)
    for path, fields, status, why in [
        ("/notes/new", {"text": " \n "}, 422, "is empty"),
        ("/notes/new", {"text": "Mine.", "key": "k" * 201}, 422, "1 to 200"),
        ("/notes/new", {"text": "Mine.", "kind": "message"}, 422, "kind"),
        ("/scratchpad/edit", {"text": "Mine.", "name": "a/b"}, 422, "without"),
        ("/scratchpad/edit", {"text": "x" * 16_001, "name": "big"}, 413, "16,000"),
        ("/memories/gone/edit", {"text": "Mine."}, 404, "no memory"),
    ]:
        refused = visitor.post(home(space) + path, **fields)
        assert (refused.status_code, why in refused.text) == (status, True), path
        assert field(refused, "text") == fields["text"]
    assert len(space.listed()) == 2


def test_the_queue_counts_failed_jobs_by_cause_and_retries_them(start, visit):
    live = start(worker=False)
    space, visitor = live.space(), visit(live)
    space.say("A heron.", "Two herons.", "An egret.", wait=False)
    with live.database.write() as tx:
        for count, error in [(2, "OutOfHerons"), (1, "OutOfEgrets")]:
            batch = jobs.claim(tx, "keywords", limit=count, after_space=0)
            jobs.postpone(tx, batch, delay=timedelta(hours=1), error=error, failed=True)
        jobs.release_all(tx)
    assert "3 failed" in visitor.get("/console").text
    queue = says(visitor.get(home(space) + "/queue"))
    assert ("OutOfHerons Failed 2" in queue, "OutOfEgrets Failed 1" in queue) == (True, True)
    assert 'memory_jobs_failed{task="keywords"} 3.0' in live.http.get("/metrics").text
    assert "Waiting" in visitor.post(home(space) + "/queue").text
    live.runtime.worker.drain()
    assert "All caught up" in visitor.get(home(space) + "/queue").text


def test_retention_counts_what_goes_and_can_go_back_to_the_default(service, visit):
    space, visitor = service.space(), visit(service)
    for days in (40, 50, 20):
        space.note(f"{days} old", created_at=(utc_now() - timedelta(days)).isoformat(), wait=False)
    path = home(space) + "/retention"
    asked = visitor.get(path, days=30)
    assert ("This erases 2 memories now" in says(asked), len(space.listed())) == (True, 3)
    assert "none is erased now" in visitor.get(path, days=60).text
    visitor.post(path, days=field(asked, "days"))
    assert (space.get()["retention_days"], len(space.listed())) == (30, 1)
    ok(space.request("PUT", "/scratchpad/plan", {"text": "Rest."}))
    assert "1 memory and 1 scratchpad block now" in says(visitor.get(path, days=1e-9))
    for bad in ("0", "-1", "nan", "soon"):
        assert visitor.post(path, days=bad).status_code == 422
    visitor.post(path, days=field(visitor.get(path, days=""), "days"))
    assert space.get()["retention_days"] is None


def test_export_and_each_kind_of_erasure(live, visit):
    space, visitor = furnish(live.space()), visit(live)
    exported = visitor.post(home(space) + "/export")
    assert exported.text == space.request("GET", "/export").text
    assert json.loads(exported.text.splitlines()[-1]) == {"type": "end", "records": 3}

    visitor.post(home(space) + "/sessions/s/erase")
    assert [memory["id"] for memory in space.listed()] == ["n"]
    visitor.post(home(space) + "/memories/n/delete")
    assert space.listed() == []
    assert visitor.post(home(space) + "/erase", name="another").status_code == 422
    assert MARKER in space.get("/scratchpad/plan")["text"]
    assert "Erased." in visitor.post(home(space) + "/erase", name=space.name).text
    assert space.request("GET", "/scratchpad/plan").status_code == 404


def test_errors_are_pages_and_a_crash_shows_no_detail(live, visit, monkeypatch):
    def crash(*_):
        raise RuntimeError(MARKER)

    monkeypatch.setattr(SpaceManager, "status", crash)
    visitor = visit(live)
    for path, status, words in [
        ("/console/nowhere", 404, "no page"),
        ("/console/static/nothing.css", 404, "no such file"),
        ("/console/spaces?name=..", 422, "choose another"),
        (f"/console/spaces/a/notes?cursor={2**63}", 422, "cursor"),
        ("/console/spaces/a/queue", 500, "Its log has more"),
    ]:
        response = visitor.get(path)
        assert (response.status_code, words in response.text) == (status, True), path
        assert response.headers["content-type"].startswith("text/html")
        assert MARKER not in response.text
    assert f"request {response.headers['x-request-id']}" in response.text
