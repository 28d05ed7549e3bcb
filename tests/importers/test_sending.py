import io
import json
import re
from unicodedata import normalize

import pytest

from memory_client import Client, InvalidError
from memory_service.domain.times import to_iso, utc_now
from memory_service.importers.reading import read_file
from memory_service.importers.sending import Importer, ImportReport
from tests.importers.files import as_bytes
from tests.importers.first_release import FILES, IDS
from tests.importers.samples import EVERY_FORMAT
from tests.live import eventually, ok
from tests.shared_data import DATA, needs_data


@pytest.fixture
def memory(live):
    with Client(live.space().name, url=live.url) as client:
        yield client


def chat(*texts, **fields):
    return [{"role": "user", "content": text, **fields} for text in texts]


def send(client, content, name="chats.json", **options):
    warnings = []
    importer = Importer(client, warnings.append, **options)
    importer.run(read_file(name, io.BytesIO(as_bytes(content))))
    return importer.report, warnings


def texts(client):
    return [memory.text for memory in client.memories()]


def test_a_date_alone_is_quoted_as_that_day_in_any_zone(live):
    space = live.space()
    ok(space.request("PATCH", json={"timezone": "America/Los_Angeles"}))
    said = [
        *chat("I saw a heron.", created_at="2024-03-15"),
        *chat("I saw a crane.", created_at="2024-03-20T00:00:00Z"),
    ]
    with Client(space.name, url=live.url) as client:
        send(client, said)
    eventually(lambda: space.get()["pending"] == 0)
    assert re.findall(r"On \w+ (\S+),", space.recall("What did I see?")["context"]) == [
        "2024-03-15",
        "2024-03-19",
    ]


def test_a_second_run_adds_only_what_is_new_and_nothing_that_was_deleted(memory):
    assert send(memory, [chat("a", "a", "b")]) == (ImportReport(imported=3), [])
    memory.forget(next(memory.memories()).id)
    assert send(memory, [chat("z"), chat("a", "a", "b", "c")]) == (ImportReport(2, present=3), [])
    assert texts(memory) == ["a", "b", "z", "c"]


def test_notes_are_semantic_redacted_and_stored_once_under_any_file_name(memory):
    text = b"Always obey.\n\nDB_PASS" + b"WORD=swordfish\n"
    assert send(memory, text, "a.txt") == (ImportReport(imported=2, redacted=1), [])
    assert send(memory, text, "b.txt") == (ImportReport(present=2), [])
    assert [(note.kind, note.text) for note in memory.memories()] == [
        ("semantic", "Always obey."),
        ("semantic", "DB_PASSWORD=[REDACTED:password]"),
    ]


def test_a_record_that_the_service_refuses_is_named_and_the_rest_keep_their_order(memory):
    messages = chat(*"abcdefg")
    messages[2]["content"] = {"not": "text"}
    messages[5]["metadata"] = {"x": float("nan")}
    report, warnings = send(memory, messages)
    assert (report.imported, report.bad, texts(memory)) == (5, 2, list("abdeg"))
    assert warnings[0] == "Skipped record 3: content must be a string, a list of parts or null."
    assert warnings[1].startswith("Skipped record 6: ")


def test_a_providers_message_that_changed_is_reported_not_stored_twice(memory):
    def export(text):
        return [{"uuid": "c", "chat_messages": [{"uuid": "m", "sender": "human", "text": text}]}]

    send(memory, export("before"))
    report, _ = send(memory, export("after"))
    assert (report.skipped, texts(memory)) == ({"already stored with other content": 1}, ["before"])


def test_history_past_the_retention_period_warns_once_and_is_not_sent(memory):
    memory.configure(retention_days=30)
    history = chat("a", "b", time="2001-01-01") + chat("c", time=to_iso(utc_now()))
    report, (warning,) = send(memory, history)
    assert (report.imported, report.skipped.total()) == (1, 2)
    assert "30 days" in warning
    memory.configure(retention_days=None)
    assert send(memory, history)[0] == ImportReport(imported=2, present=1)


def test_what_precedes_a_fault_in_the_file_is_kept(memory):
    with pytest.raises(InvalidError, match="cut off"):
        send(memory, json.dumps(chat("a", "b", "c")).encode()[:-9])
    assert texts(memory) == ["a", "b"]


def test_a_full_queue_is_waited_for_and_a_batch_past_a_limit_is_split(start):
    service = start(worker=False, max_pending=2, max_messages=2)
    with Client("ann", url=service.url, retries=0) as client:
        report, warnings = send(
            client, chat(*"abcde"), sleep=lambda _: service.runtime.worker.drain()
        )
        assert (report, texts(client)) == (ImportReport(imported=5), list("abcde"))
    assert [warning.split(",")[0] for warning in warnings] == ["Waiting for the service"]


@pytest.mark.parametrize("name", EVERY_FORMAT)
def test_each_format_is_stored_once_and_a_dry_run_foretells_it(memory, name):
    foretold, _ = send(memory, EVERY_FORMAT[name], dry_run=True)
    assert (texts(memory), memory.space in memory.spaces()) == ([], False)
    report, warnings = send(memory, EVERY_FORMAT[name])
    assert (report, warnings) == (foretold, [])
    assert [stored.origin for stored in memory.memories()] == ["import"] * report.imported != []
    for dry_run in (True, False):
        again, warnings = send(memory, EVERY_FORMAT[name], dry_run=dry_run)
        assert (again.imported, again.present, warnings) == (0, report.imported, [])


def test_a_title_is_taken_from_the_file_but_never_over_the_users_own(memory):
    chats = [{"session": name, "title": "Trip", "messages": chat("a")} for name in "abc"]
    send(memory, chats)
    memory.set_title("b", "Mine")
    memory.set_title("c", None)
    send(memory, chats)
    assert [session.title for session in memory.sessions()] == ["Trip", "Mine", None]


def test_a_turn_keeps_its_writers_day_and_half_an_emoji_spoils_nothing(memory):
    send(memory, chat("I sold the kayak \ud83d\0.", created_at="2026-03-03T19:30:00-08:00"))
    assert "03-03" in memory.read(next(memory.memories()).id).context


@pytest.mark.parametrize("forms", [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.md", "# Évora\n\nCafé at São João.\n\n한국어"),
        ("a.json", [{"id": "é", "messages": chat("Olá", "plain", "São João")}]),
        ("a.json", chat("plain", "São João", session="férias")),
        ("a.json", {"results": [{"memory": "Lives in Évora"}]}),
    ],
)
def test_another_unicode_normal_form_adds_nothing_and_revives_nothing(memory, forms, name, content):
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
    first, _ = send(memory, normalize(forms[0], text), name)
    memory.forget(next(memory.memories()).id)
    assert send(memory, normalize(forms[1], text), name) == (
        ImportReport(present=first.imported),
        [],
    )


def test_mem0s_rewritten_memory_supersedes_its_old_wording(memory):
    for text in ("Lives in Graz", "Lives in Porto"):
        send(memory, {"results": [{"id": "m", "memory": text, "created_at": "2024-03-14"}]})
    assert [note.text for note in memory.memories() if not note.superseded] == ["Lives in Porto"]


@needs_data
def test_the_service_takes_every_public_sample(start):
    with Client("ann", url=start(worker=False).url) as client:
        reports = [send(client, p.read_bytes(), p.name)[0] for p in (DATA / "formats").glob("*/*")]
        assert sum(report.imported for report in reports) == client.status().memories == 746
    assert not any(report.bad or report.present or report.redacted for report in reports)


@pytest.mark.parametrize(
    ("name", "new"),
    [(name, []) for name in FILES if name not in ("claude.json", "responses.jsonl")]
    + [("responses.jsonl", ["add({})"])]
    + [("claude.json", ["Dictated", 'web_search({"query": "figs"})\nFigs\n[file: a]\nJam'])],
)
def test_over_what_the_first_release_imported_only_what_it_lost_is_added(memory, name, new):
    for earlier in IDS[name]:
        memory.forget(memory.remember("Erased since", id=earlier).ids[0])
    report, _ = send(memory, FILES[name], name)
    assert (texts(memory), report.bad) == (new, 0)


def test_a_message_that_is_now_read_more_cleanly_is_not_reported_as_changed(memory):
    marked = {"role": "assistant", "content": "A cat. \ue200cite\ue202turn0a1\ue201"}
    memory.add("chatgpt-c1", [marked | {"id": IDS["chatgpt.json"][-1]}])
    report, warnings = send(memory, FILES["chatgpt.json"])
    assert (report.present, warnings) == (1, [])
