import io
import json
import socket
import subprocess
import sys
from typing import NamedTuple

import pytest
from structlog.testing import capture_logs

from memory_client import Client
from memory_service.cli import main

CHAT = [{"role": "user", "content": "I moved to Porto.", "time": "2024-03-01", "session": "trip"}]


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def name(live):
    return live.space().name


@pytest.fixture
def cli(live, name, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMORY_URL", live.url)

    def run(*arguments, stdin=b"", space=name, tty=False):
        (tmp_path / "stdin").write_bytes(stdin)
        with (tmp_path / "stdin").open("rb") as file:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(file))
            sys.stdin.isatty = lambda: tty
            with pytest.raises(SystemExit) as caught:
                main([*arguments, *(["--space", space] if space else [])])
        return Result(caught.value.code, *capsys.readouterr())

    with capture_logs():  # the service shares this process, and so its standard output
        yield run


def test_a_note_is_remembered_recalled_and_forgotten(cli, name):
    note = cli("remember", "-", stdin="Alex lives in Évora.\r\n".encode("utf-16")).out.strip()
    assert "Alex lives in Évora." in cli("recall", "Where does Alex live?").out
    (snippet,) = json.loads(cli("recall", "--json", stdin=b"Alex").out)["snippets"]
    assert (snippet["id"], snippet["text"]) == (note, "Alex lives in Évora.")
    assert "memories   1\n" in cli("status").out
    assert name in cli("status", space=None).out.splitlines()
    assert cli("forget", note).out == f"Erased the memory {note}.\n"
    assert cli("recall", "Alex")[:2] == (0, "")
    assert cli("forget", "unknown").code == 5


def test_stored_text_cannot_reach_the_terminal_as_escape_codes(cli):
    text = "alarm \x1b]0;title\x07 \x9b2J \u202e \r end"
    cli("remember", text)
    as_json = cli("recall", "alarm", "--json").out
    assert json.loads(as_json)["snippets"][0]["text"] == text
    for output in (cli("recall", "alarm").out, as_json, cli("export").out):
        assert "title" in output
        assert not set(output) & set("\x1b\x07\x9b\u202e\r")


def test_a_space_is_erased_only_when_that_is_clearly_meant(cli):
    cli("remember", "Keep me")
    assert cli("forget").code == cli("forget", "--all").code == 2
    assert cli("forget", "x", "--all", "--yes").code == 2
    assert cli("forget", "").code == cli("forget", "--session", "").code == 1
    assert cli("forget", "--all", stdin=b"n\n", tty=True).code == 1
    assert json.loads(cli("status", "--json").out)["memories"] == 1
    assert cli("forget", "--all", stdin=b"y\n", tty=True).code == 0
    assert json.loads(cli("status", "--json").out)["memories"] == 0


def test_a_subject_is_found_shown_and_erased_only_after_a_yes(cli, live, name):
    space = live.space(name)
    long = {"role": "user", "content": "a " * 90 + "DANA\x1b[2J\nleft", "metadata": {"n": 5}}
    first, second, _ = space.say("Dana called.", long, "Lunch.", wait=False)
    space.request("PUT", "/scratchpad/tasks", {"text": "Write to Dana."})
    lines = cli("find", "dana").out.splitlines()
    assert [line.split()[0] for line in lines] == [first, second]
    assert lines[1].endswith("user  ..." + "a " * 25 + "DANA\\u001b[2J left")
    assert json.loads(cli("find", "--order=desc", "--limit=1", "--json").out)["text"] == "Lunch."
    assert cli("find", "--filter", '{"metadata": {"n": {"gt": 3}}}').out.split()[0] == second

    assert cli("forget", "--matching", "dana", "--dry-run").out.splitlines() == lines
    for unclear in (["--matching=dana"], [first, "--dry-run"], ["--filter={", "-y"]):
        assert cli("forget", *unclear).code == 2
    for empty in ("--matching=", "--filter={}"):
        assert cli("forget", empty, "--yes").code == 1
    declined = cli("forget", "--matching", "dana", stdin=b"n\n", tty=True)
    assert declined.err.splitlines()[:2] == lines
    assert (declined.code, len(space.listed())) == (1, 3)
    agreed = cli("forget", "--matching", "dana", stdin=b"y\n", tty=True)
    assert agreed.out.strip() == "Erased 2 memories."
    assert "The scratchpad block tasks also holds these words" in agreed.err
    assert [memory["text"] for memory in space.listed()] == ["Lunch."]


def test_an_import_names_a_bad_record_counts_it_and_succeeds(cli, tmp_path):
    (tmp_path / "chat.jsonl").write_text(json.dumps(CHAT[0]) + "\n{oops\n")
    assert cli("import", "chat.jsonl") == (
        0,
        "Imported 1, already there 0, skipped 1.\n  1 skipped: not valid JSON\n",
        "Skipped line 2: not valid JSON.\n",
    )
    again = cli("import", "-", "--json", stdin=json.dumps(CHAT).encode())
    assert json.loads(again.out)["present"] == 1
    assert "held no memories" in cli("forget", "--session", "Trip").err
    assert cli("forget", "--session", "trip") == (0, "Erased the session trip.\n", "")
    assert json.loads(cli("status", "--json").out)["memories"] == 0


def test_an_import_with_no_usable_record_fails(cli):
    assert cli("import", "-", stdin=b'[{"role": "wizard", "content": "?"}]').code == 1
    assert cli("import", "gone.json") == (1, "", "error: gone.json: No such file or directory.\n")


def test_a_dry_run_says_what_a_folder_holds_and_stores_nothing(cli, tmp_path):
    (folder := tmp_path / "history").mkdir()
    (folder / "chat.json").write_text(json.dumps(CHAT))
    (folder / "notes.md").write_text("One\n\nTwo")
    (folder / "package.json").write_text('{"name": "app"}')
    code, out, err = cli("import", "history", "--dry-run")
    assert (code, err.startswith("Skipped: package.json does not hold")) == (0, True)
    assert out.splitlines() == [
        "Recognised chat messages in chat.json.",
        "Recognised text or Markdown in notes.md.",
        "Found 1 session, 1 turn, 2 notes. This is a dry run, so nothing is stored.",
        "Would import 3, already there 0, skipped 1.",
        "  1 skipped: a file that cannot be read",
    ]
    assert cli("import", "history").out.startswith("Imported 3, already there 0")
    (folder / "cut.json").write_text(json.dumps(CHAT * 2)[:-9])
    assert cli("import", "history").code == 1


def test_a_dry_run_needs_no_service(cli, monkeypatch):
    monkeypatch.setattr("memory_client.clients.sleep", lambda _: None)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MEMORY_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        code, out, err = cli("import", "-", "--dry-run", "--json", stdin=b"A note")
    assert (code, json.loads(out)["imported"], "counts as new" in err) == (0, 1, True)


def test_a_changed_document_names_the_flag_that_keeps_it_current(cli, tmp_path):
    for days in (25, 30):
        (tmp_path / "handbook.md").write_text(f"You get {days} days.")
        result = cli("import", "handbook.md")
    assert "1 paragraph that handbook.md no longer has. To erase those, add --replace" in result.out
    assert "Erased 1 paragraph" in cli("import", "handbook.md", "--replace").out
    assert json.loads(cli("status", "--json").out)["memories"] == 1
    assert cli("import", "-", "--replace", stdin=b"A note").code == 1


def test_an_export_imports_as_the_same_space(cli, live, name, tmp_path):
    other = live.space().name
    with Client(name, url=live.url) as client:
        client.add("trip", CHAT)
        client.remember("Answer briefly\u2028always.", kind="procedural", key="tone")
        client.forget(client.remember("A mistake").ids[0])
        client.set_block("plan", "Pack.")
    assert cli("export", "--output", "all.jsonl").err == f"Exported 4 records from {name}.\n"
    assert (tmp_path / "all.jsonl").stat().st_mode & 0o077 == 0
    assert cli("import", "all.jsonl", space=other).out.startswith("Imported 3, already there 0")
    original = (tmp_path / "all.jsonl").read_text("utf-8").splitlines()
    assert cli("export", space=other).out.splitlines()[1:] == original[1:]
    cut = cli("import", "-", stdin="\n".join(original[:-1]).encode(), space=other)
    assert (cut.code, "cut off" in cut.err) == (1, True)


def test_a_stopped_service_is_one_line_and_spoils_no_earlier_export(cli, monkeypatch, tmp_path):
    (tmp_path / "all.jsonl").write_text("earlier")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MEMORY_URL", f"http://127.0.0.1:{unused.getsockname()[1]}")
        result = cli("export", "--output", "all.jsonl")
    assert (result.code, result.err.count("\n")) == (3, 1)
    assert "memory-service serve" in result.err
    assert (tmp_path / "all.jsonl").read_text() == "earlier"
    assert not list(tmp_path.glob(".export*"))


@pytest.mark.parametrize("setting", ["MEMORY_PORT", "MEMORY_URL"])
def test_a_bad_setting_is_one_line_that_names_it(cli, monkeypatch, setting):
    monkeypatch.setenv(setting, "nonsense")
    result = cli("status")
    assert (result.code, result.err.count("\n"), setting in result.err) == (2, 1, True)


def test_the_key_is_read_from_the_env_file(cli, start, monkeypatch, tmp_path):
    key = "k" * 32
    monkeypatch.setenv("MEMORY_URL", start(api_key=key, worker=False).url)
    refused = cli("status")
    assert (refused.code, "MEMORY_API_KEY" in refused.err) == (4, True)
    (tmp_path / ".env").write_text(f"MEMORY_API_KEY={key}\n")
    assert cli("status").code == 0


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "memory_service", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "remember" in result.stdout
    assert "typer" in loaded
    assert not loaded & {"httpx2", "pydantic_settings", "sqlalchemy", "fastapi", "numpy"}
