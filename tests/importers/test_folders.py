import json
import os

import pytest

from memory_service.domain.errors import TooLargeError
from memory_service.importers import reading
from memory_service.importers.records import SkippedFile
from tests.importers import samples
from tests.importers.files import CHAT, as_bytes, bad, read, texts, zipped


@pytest.fixture(params=["zip", "folder"])
def read_all(request, tmp_path):
    def read_all(files):
        if request.param == "zip":
            return read(zipped(files), "all.zip")
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(as_bytes(content))
        return list(reading.read_folder(tmp_path))

    return read_all


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("package.json", {"name": "app", "version": "1"}, "an object with 'name', 'version'"),
        ("package.json", {"name": "app", "author": "Ann"}, "an object with 'name', 'author'"),
        ("a.json", "{oops", "not valid JSON"),
        ("a.txt", "café".encode("cp1252"), "--encoding"),
        ("a.pdf", b"%PDF-1.7", "pdftotext"),
        ("a.py", "print()", "extension .txt"),
        ("a.zip", zipped({"a.md": "x"})[:-30], "damaged"),
        ("manifest.json", {"data_files": []}, "manifest of Claude"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_bad_file_is_named_and_the_rest_are_read(read_all, name, content, cause):
    records = read_all({name: content, "z/notes.md": "Kept"})
    (skipped,) = bad(records)
    assert texts(records) == ["Kept"]
    assert (name in skipped.message, cause in skipped.message) == (True, True)
    assert not skipped.unfinished


def test_a_file_that_breaks_off_or_needs_an_answer_is_unfinished(read_all):
    ambiguous = [CHAT[0] | {"created_at": "01/02/2024"}]
    records = read_all({"a.json": json.dumps(CHAT)[:-9], "b.json": ambiguous, "c.md": "Kept"})
    assert texts(records) == [CHAT[0]["content"], "Kept"]
    assert [(r.where, r.unfinished) for r in bad(records)] == [("a.json", True), ("b.json", True)]


def test_hidden_files_and_media_are_passed_over(read_all):
    unwanted = (".git/a.md", "__MACOSX/a.md", "node_modules/a/README.md", ".env.txt", "a.png")
    records = read_all(dict.fromkeys(unwanted, "No") | {"a.md": "Kept"})
    assert (texts(records), bad(records)) == (["Kept"], [])


def test_of_an_export_only_the_history_and_the_memories_are_read(read_all):
    records = read_all(
        {
            "conversations.json": [samples.CLAUDE],
            "memories.json": [samples.CLAUDE_MEMORIES],
            "users.json": [{"uuid": "u1"}],
            "manifest.json": {"data_files": []},
            "chat.html": "<p>A copy</p>",
            "file-Ab1Cd2Ef3Gh4Ij5Kl6Mn7O-upload.txt": "An upload",
            "notes.md": "Mine",
        }
    )
    assert (len(texts(records)), texts(records)[-1], bad(records)) == (2 + 4 + 1, "Mine", [])


def test_a_zip_of_zips_is_opened(read_all):
    inner = zipped({"conversations-000.json": [samples.CHATGPT], "chat.html": "<p>A copy</p>"})
    files = {"User Online Activity/Conversations__a-chatgpt-0001.zip": inner, "report.html": "Hi"}
    assert texts(read_all(files)) == texts(read(samples.CHATGPT))


def test_zips_are_opened_only_so_deep():
    nested = zipped({"deep.md": "Deep"})
    for level in range(3):
        nested = zipped({"a.zip": nested, "b.md": f"Level {level}"})
    records = read(nested, "all.zip")
    assert texts(records) == ["Level 0", "Level 1", "Level 2"]
    assert "inside 3 other zips" in bad(records)[0].message


def test_all_the_zips_of_an_import_share_one_limit(monkeypatch):
    monkeypatch.setattr(reading, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(TooLargeError, match="unpacks"):
        read(zipped({"a.txt": "x" * 600, "b.txt": "x" * 600}), "a.zip")
    inner = zipped({"a.txt": "x" * 600})
    records = read(zipped({"a.zip": inner, "b.zip": inner}), "all.zip")
    assert (len(texts(records)), bad(records)[0].where) == (1, "b.zip")


def test_a_folders_links_and_pipes_are_not_opened(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (tmp_path / "private.md").write_text("Private")
    (folder / "link.md").symlink_to(tmp_path / "private.md")
    (folder / "loop").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe.txt")
    records = list(reading.read_folder(folder))
    assert [(type(r), r.where) for r in records] == [
        (SkippedFile, "link.md"),
        (SkippedFile, "pipe.txt"),
    ]
