import json
import re
from datetime import timedelta

from memory_service.domain.times import utc_now
from memory_service.service.spaces import SpaceManager
from memory_service.store import jobs
from tests.console.visitor import MARKER, field, furnish, home, stored
from tests.live import ok


def block(space, **scope):
    return space.get("/scratchpad/plan", **scope)["text"]


def test_paging_reaches_every_space_session_message_and_note_once(start, visit):
    live = start(worker=False)
    space, visitor = live.space("many"), visit(live)
    texts = [f"item{number}" for number in range(35)]
    space.say(*texts, wait=False)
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


def test_a_long_text_is_shown_in_part_and_can_be_read_and_edited_whole(start, visit):
    live = start(worker=False)
    space, visitor = live.space(), visit(live)
    text = "".join(f"Línea {number} <b>\n" for number in range(3000))
    space.note(text, id="n", wait=False)
    assert stored(visitor.get(home(space) + "/notes")) == [text[:700] + "…"]
    parts = visitor.every_page(home(space) + "/memories/n")
    assert (len(parts), "".join(stored(part)[0] for part in parts)) == (3, text)

    edit, longer = home(space) + "/memories/n/edit", text * 20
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


def test_a_clash_on_a_memory_shows_both_texts_and_saving_again_wins(live, visit):
    space, visitor = furnish(live.space()), visit(live)
    edit = home(space) + "/memories/n/edit"
    version = field(visitor.get(edit), "version")
    ok(space.request("PATCH", "/memories/n", {"text": "Theirs."}))
    clash = visitor.post(edit, text="Mine.", version=version)
    assert (clash.status_code, stored(clash), field(clash, "text")) == (412, ["Theirs."], "Mine.")
    assert space.get("/memories/n")["text"] == "Theirs."
    visitor.post(edit, text="Mine.", version=field(clash, "version"))
    assert space.get("/memories/n")["text"] == "Mine."


def test_saving_a_memory_untouched_leaves_its_line_endings(live, visit):
    space, visitor = live.space(), visit(live)
    space.note("One\r\nTwo\nThree", id="n", wait=False)
    edit = home(space) + "/memories/n/edit"
    version = field(visitor.get(edit), "version")
    assert visitor.post(edit, text="One\r\nTwo\r\nThree", version=version).status_code == 200
    assert space.get("/memories/n")["text"] == "One\r\nTwo\nThree"


def test_a_block_is_never_overwritten_or_deleted_unseen(live, visit):
    space, visitor = furnish(live.space(), "Theirs."), visit(live)
    edit, delete = home(space) + "/scratchpad/edit", home(space) + "/scratchpad/delete?name=plan"
    taken = visitor.post(edit, name="plan", text="Mine.")
    assert (taken.status_code, stored(taken), block(space)) == (412, ["Theirs."], "Theirs.")

    ok(space.request("PUT", "/scratchpad/plan", {"text": "Newer."}))
    kept = visitor.post(delete, version=field(taken, "version"))
    assert (kept.status_code, stored(kept), block(space)) == (412, ["Newer."], "Newer.")
    assert stored(visitor.post(delete, version=field(kept, "version"))) == []

    gone = visitor.post(edit, name="plan", text="Mine.", version=field(kept, "version"))
    assert (gone.status_code, "was deleted" in gone.text) == (412, True)
    visitor.post(edit, name="plan", text=field(gone, "text"), version=field(gone, "version"))
    assert block(space) == "Mine."


def test_a_sessions_scratchpad_is_its_own(live, visit):
    space, visitor = furnish(live.space(), "Shared."), visit(live)
    saved = visitor.post(home(space) + "/scratchpad/edit?session=s", name="plan", text="Own.")
    assert stored(saved) == ["Own."]
    assert (block(space), block(space, session="s")) == ("Shared.", "Own.")


def test_recall_shows_the_block_and_the_signals_that_the_api_gives(live, visit):
    space = furnish(live.space())
    space.note("The boiler was serviced.")
    expected = space.recall("Where am I off to?", explain=True, raw=True)
    page = visit(live).post(home(space) + "/recall", query="Where am I off to?")
    assert stored(page) == [snippet["text"] for snippet in expected["snippets"]]
    assert f"{expected['tokens']} of 2,000 tokens" in page.text
    assert "&lt;past_context&gt;" in page.text
    for name, share in expected["snippets"][0]["explain"].items():
        assert re.search(rf"{name}</code></td>\s*<td[^>]*>{re.escape(f'{share:+.1%}')}", page.text)


def test_a_contexts_parts_fill_its_budget_and_nothing_is_stored(live, visit):
    space, visitor = furnish(live.space()), visit(live)
    call = {"id": "c", "type": "function", "function": {"name": "book", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "c", "content": "Booked."}
    space.say({"role": "assistant", "tool_calls": [call]}, result)
    space.note("Be brief.", kind="procedural")
    form = {"session": "s", "message": "Where to?", "system": "You help."}
    page = visitor.post(home(space) + "/context", max_tokens=900, **form)
    amounts = {n: int(v) for n, v in re.findall(r'hue-(\w+)">[^<]+</dt><dd>(\d+)', page.text)}
    assert sum(amounts.values()) == 900
    assert all(amounts[part] for part in ("system", "rules", "scratchpad", "window", "free"))
    assert {"book({})", "Booked."} <= set(stored(page))
    assert len(space.listed("/sessions/s/messages")) == 3

    tight = visitor.post(home(space) + "/context", max_tokens=1, **form)
    assert (tight.status_code, field(tight, "message")) == (422, "Where to?")


def test_the_queue_shows_failed_jobs_and_retries_them(start, visit):
    live = start(worker=False)
    space, visitor = live.space(), visit(live)
    space.note("A heron.", wait=False)
    with live.database.write() as tx:
        batch = jobs.claim(tx, "keywords", limit=1, after_space=0)
        jobs.postpone(tx, batch, delay=timedelta(), error="OutOfHerons", failed=True)
        jobs.release_all(tx)
    assert "1 failed" in visitor.get("/console").text
    assert "OutOfHerons" in visitor.get(home(space) + "/queue").text
    assert "Waiting" in visitor.post(home(space) + "/queue").text
    live.runtime.worker.drain()
    assert "All caught up" in visitor.get(home(space) + "/queue").text


def test_retention_is_confirmed_then_set_and_can_go_back_to_the_default(live, visit):
    space, visitor = live.space(), visit(live)
    space.note("Old.", created_at=(utc_now() - timedelta(days=40)).isoformat(), wait=False)
    path = home(space) + "/retention"
    asked = visitor.get(path, days=30)
    assert ("30 days" in asked.text, len(space.listed())) == (True, 1)
    visitor.post(path, days=field(asked, "days"))
    assert (space.get()["retention_days"], space.listed()) == (30, [])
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
    assert MARKER in block(space)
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
