import io

import pytest

from memory_client import Client, InvalidError
from memory_service.importers.reading import read_file
from memory_service.importers.records import digest
from memory_service.importers.sending import Importer
from tests.importers.files import as_bytes, zipped


@pytest.fixture
def memory(live):
    with Client(live.space().name, url=live.url) as client:
        yield client


@pytest.fixture
def send(memory):
    def send(content, name="handbook.md", **options):
        importer = Importer(memory, lambda _: None, **options)
        importer.run(read_file(name, io.BytesIO(as_bytes(content))))
        return dict(importer.report.outdated), sorted(note.text for note in memory.memories())

    return send


def test_a_dropped_paragraph_is_counted_and_only_replace_erases_it(send):
    send("25 days\n\nAsk")
    both = {"handbook.md": 1}, ["25 days", "30 days", "Ask"]
    assert send("30 days\n\nAsk") == both
    assert send("30 days\n\nAsk", replace=True, dry_run=True) == both
    assert send("30 days\n\nAsk", replace=True) == ({"handbook.md": 1}, ["30 days", "Ask"])


def test_a_paragraph_comes_back_with_the_document_unless_a_person_erased_it(memory, send):
    send("Private\n\n25 days")
    memory.forget(next(memory.memories()).id)
    send("Private\n\n30 days", replace=True)
    assert send("Private\n\n25 days", replace=True)[1] == ["25 days"]


def test_other_documents_and_other_notes_are_left_alone(memory, send):
    memory.remember("By hand", metadata={"source": "README.md"})
    send(zipped({"a/README.md": "A\n\nShared", "b/README.md": "B\n\nShared"}), "all.zip")
    changed = zipped({"a/README.md": "A2", "b/README.md": "B\n\nShared"})
    assert send(changed, "all.zip", replace=True)[1] == ["A2", "B", "By hand", "Shared"]
    assert send("Unrelated", "README.md", replace=True)[0] == {}


def test_a_document_that_was_emptied_loses_its_paragraphs(send):
    send(zipped({"todo.md": "Buy milk", "kept.md": "Ask"}), "all.zip")
    emptied = zipped({"todo.md": "", "kept.md": "Ask"})
    assert send(emptied, "all.zip") == ({"todo.md": 1}, ["Ask", "Buy milk"])
    assert send(emptied, "all.zip", replace=True)[1] == ["Ask"]


def test_a_file_is_known_alone_after_it_came_in_its_folder(send):
    send(zipped({"hr/handbook.md": "25 days\n\nAsk"}), "all.zip")
    assert send("30 days\n\nAsk", replace=True)[1] == ["30 days", "Ask"]


def test_what_the_first_release_imported_is_replaced_too(memory, send):
    memory.remember("25 days", id=digest("note", "25 days"), metadata={"source": "handbook.md"})
    assert send("30 days", replace=True)[1] == ["30 days"]


def test_a_document_that_breaks_off_loses_nothing(send):
    send("First\n\nLast")
    broken = b"First\n\n" + b"\n" * 2**20 + b"\xff\n\nLast"
    assert send(zipped({"handbook.md": broken}), "a.zip", replace=True) == ({}, ["First", "Last"])


def test_only_a_note_may_be_erased_without_a_tombstone(memory):
    (turn,) = memory.add("s", [{"role": "user", "content": "Hi"}]).ids
    with pytest.raises(InvalidError, match="tombstone"):
        memory.forget(turn, tombstone=False)
