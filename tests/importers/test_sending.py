import io
import json

import pytest

from memory_service.client import Client, InvalidError
from memory_service.domain.times import to_iso, utc_now
from memory_service.importers.reading import read_file
from memory_service.importers.sending import Importer, ImportReport
from tests.shared_data import DATA, needs_data


@pytest.fixture
def memory(live):
    with Client(live.space().name, url=live.url) as client:
        yield client


def chat(*texts, **fields):
    return [{"role": "user", "content": text, **fields} for text in texts]


def send(client, content, name="chats.json", **options):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    warnings = []
    importer = Importer(client, warnings.append, **options)
    importer.run(read_file(name, io.BytesIO(data)))
    return importer.report, warnings


def texts(client):
    return [memory.text for memory in client.memories()]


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


@needs_data
def test_the_service_takes_every_public_sample(start):
    with Client("ann", url=start(worker=False).url) as client:
        reports = [send(client, path.read_bytes())[0] for path in (DATA / "formats").glob("*/*")]
        assert sum(report.imported for report in reports) == client.status().memories == 732
    assert not any(report.bad or report.present or report.redacted for report in reports)
