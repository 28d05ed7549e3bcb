"""Moving a space with `export` and `import`: its settings, its order and what it recognises."""

import io
import json
from datetime import timedelta

from memory_client import Client
from memory_service.domain.times import to_iso, utc_now
from memory_service.importers.reading import read_file
from memory_service.importers.sending import Importer
from memory_service.service.keys import ANYONE
from tests.live import ok


def run_import(live, space, data, name="export.jsonl"):
    """Import as the command does, and give its report and its warnings."""
    warnings = []
    with Client(space.name, url=live.url) as client:
        importer = Importer(client, warnings.append)
        importer.run(read_file(name, io.BytesIO(data)))
    return importer.report, warnings


def exported(space, **settings):
    first, rest = space.request("GET", "/export").content.split(b"\n", 1)
    return json.dumps(json.loads(first) | settings).encode() + b"\n" + rest


def aged(days):
    created_at = to_iso(utc_now() - timedelta(days=days))
    return {"role": "user", "content": f"{days} days ago.", "created_at": created_at}


def test_the_first_write_of_an_edited_memory_is_still_a_retry_after_a_move(service, space):
    space.note("Alex drives a Fiat.", id="car", wait=False)
    ok(space.request("PATCH", "/memories/car", {"text": "Alex drives a Kia."}))
    empty, used = service.space(), service.space()
    used.note("A heron.", wait=False)
    for copy in (empty, used):
        run_import(service, copy, exported(space))
        copy.note("Alex drives a Fiat.", id="car", wait=False)
        assert copy.get("/memories/car")["text"] == "Alex drives a Kia."
        other = copy.request("POST", "/notes", {"text": "Alex walks.", "id": "car"})
        assert other.status_code == 409


def test_what_was_erased_in_either_space_stays_erased_when_they_are_merged(service, space):
    target = service.space()
    for each, name in ((space, "theirs"), (target, "ours")):
        each.note("A heron.", id=name, wait=False)
        each.erase(f"/memories/{name}", wait=False)
    run_import(service, target, exported(space))
    for name in ("theirs", "ours"):
        target.note("A heron.", id=name, wait=False)
    assert target.listed() == []


def test_the_reviewer_stays_off_without_an_llm_and_the_import_says_so(live):
    space, copy = live.space(), live.space()
    ok(space.request("PATCH", json={"timezone": "Europe/Lisbon", "profile": False}))
    _, [warning] = run_import(live, copy, exported(space, reviewer=True))
    assert "reviewer" in warning
    assert "MEMORY_LLM_MODEL" in warning
    wanted = {"reviewer": False, "timezone": "Europe/Lisbon", "profile": False}
    assert copy.get().items() >= wanted.items()


def test_each_setting_that_is_not_adopted_is_named(live):
    space, copy = live.space(), live.space()
    ok(copy.request("PATCH", json={"timezone": "Asia/Tokyo"}))
    copy.note("A heron.", wait=False)
    lines = exported(space, retention_days=30, timezone="Europe/Lisbon")
    _, (period, zone) = run_import(live, copy, lines)
    assert "retention_days" in period
    assert "already holds memories" in period
    assert "Europe/Lisbon" in zone
    assert (copy.get()["retention_days"], copy.get()["timezone"]) == (None, "Asia/Tokyo")


def test_an_exports_own_period_applies_and_a_later_run_keeps_the_order(live, start):
    space, texts = live.space(), ["50 days ago.", "20 days ago.", "1 days ago."]
    space.say(aged(50), aged(20), aged(1), wait=False)
    strict = start(retention_days=10, worker=False)

    def history(copy):
        return [turn["text"] for turn in copy.listed("/sessions/s/messages")]

    report, warnings = run_import(
        strict, copy := strict.space(), exported(space, retention_days=90)
    )
    assert (report.imported, warnings, history(copy)) == (3, [], texts)

    run_import(strict, copy := strict.space(), exported(space))
    assert history(copy) == texts[2:]
    ok(copy.request("PATCH", json={"retention_days": 90}))
    run_import(strict, copy, exported(space))
    assert history(copy) == texts


def test_an_imported_turn_keeps_its_offset_and_its_hashed_id_stays_out_of_the_audit_log(live):
    space, line = live.space(), {"role": "user", "content": "A heron."}
    data = json.dumps(line | {"created_at": "2026-03-03T19:30:00-08:00"}).encode()
    run_import(live, space, data, "chat.jsonl")
    [turn] = space.listed()
    assert turn["origin"] == "import"
    assert json.loads(exported(space).splitlines()[1])["utc_offset"] == -480

    space.say("Hello.", session=turn["session"], wait=False)
    space.erase(f"/memories/{turn['id']}", wait=False)
    space.erase(f"/sessions/{turn['session']}", wait=False)
    log = live.runtime.services.keys.audit(ANYONE.administering(), 0, 100_000).items
    erasures = [(entry.action, entry.target) for entry in log[-2:]]
    assert erasures == [("erase_memory", None), ("erase_session", None)]
