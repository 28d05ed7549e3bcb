"""The events here follow the hooks references of Claude Code and Codex. No agent is run."""

import io
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from structlog.testing import capture_logs

from memory_client import Client
from memory_service.cli import main
from memory_service.hook.answering import MOST_CHARACTERS
from memory_service.hook.projects import space_for
from tests.importers import samples
from tests.importers.files import as_bytes, lines
from tests.importers.samples import code_event

FACT = "The staging database of the billing service listens on port 6543."
QUESTION = "Which port does our staging database listen on?"


@pytest.fixture
def memory(live):
    with Client(live.space().name, url=live.url) as client:
        yield client


@pytest.fixture
def run(live, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMORY_URL", live.url)
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    for module in ("connection", "answering"):  # no test depends on the machine's speed
        monkeypatch.setattr(f"memory_service.hook.{module}.SECONDS_TO_WAIT", 60)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(as_bytes(stdin))))
        with pytest.raises(SystemExit) as caught:
            main(arguments)
        return caught.value.code, *capsys.readouterr()

    with capture_logs():  # the service shares this process, and so its standard output
        yield run


@pytest.fixture
def transcript(tmp_path):
    return tmp_path / "s1.jsonl"


@pytest.fixture
def event(tmp_path, transcript):
    def event(name, **fields):
        common = {"session_id": "s1", "transcript_path": str(transcript), "cwd": str(tmp_path)}
        return common | {"permission_mode": "default", "hook_event_name": name} | fields

    return event


@pytest.fixture
def hook(run, memory, event):
    """Send an event that must succeed quietly, and return the context that it gave."""

    def hook(name, **fields):
        code, out, err = run("hook", "--space", memory.space, stdin=event(name, **fields))
        assert (code, err) == (0, "")
        if not out:
            return None
        (output,) = json.loads(out).values()
        assert output == {"hookEventName": name, "additionalContext": output["additionalContext"]}
        return json.loads(out)["hookSpecificOutput"]["additionalContext"]

    return hook


def stored(memory):
    return [(turn.role, turn.text) for turn in memory.memories()]


def exchanges(count):
    roles = ("user", "assistant")
    return [code_event(n, roles[n % 2], f"Turn {n}") for n in range(2 * count)]


def test_a_prompt_gets_a_fenced_block_or_nothing(hook, memory):
    assert hook("UserPromptSubmit", prompt=QUESTION) is None
    memory.remember(FACT, wait=True)
    context = hook("UserPromptSubmit", prompt=QUESTION)
    assert FACT in context
    assert context == memory.recall(QUESTION, mode="prompt").context
    assert hook("UserPromptSubmit", prompt="Thanks!") is None


def test_a_session_is_not_told_its_own_turns_until_it_has_been_compacted(hook, memory, transcript):
    memory.add("claude-code-s1", [{"role": "user", "content": FACT}], wait=True)
    assert hook("UserPromptSubmit", prompt=QUESTION) is None
    assert FACT in hook("UserPromptSubmit", prompt=QUESTION, session_id="another")
    transcript.write_text('{"type":"system","subtype":"compact_boundary"}\n')
    assert FACT in hook("UserPromptSubmit", prompt=QUESTION)


def test_a_session_starts_with_the_rules_and_the_profile_but_no_turns(hook, memory):
    assert hook("SessionStart", source="startup") is None
    memory.remember("Run the tests before each commit.", kind="procedural")
    said = ["Always answer in metric units.", "The build failed on Tuesday."]
    memory.add("claude-code-s1", [{"role": "user", "content": text} for text in said], wait=True)
    context = hook("SessionStart", source="resume")
    assert context.startswith("Standing rules:\n- Run the tests before each commit.")
    assert (said[0] in context, said[1] in context) == (True, False)


def test_a_context_is_never_so_long_that_the_agent_would_cut_it(hook, memory):
    for number in range(30):
        memory.remember(f"Rule {number}: " + "internationalization " * 30, kind="procedural")
    assert MOST_CHARACTERS / 2 < len(hook("SessionStart", source="startup")) <= MOST_CHARACTERS


@pytest.mark.parametrize("events", samples.TRANSCRIPTS, ids=["claude-code", "codex"])
def test_a_growing_transcript_is_stored_once_and_an_import_adds_nothing(
    hook, run, memory, live, transcript, events
):
    for length in (len(events) // 2, len(events), len(events)):
        transcript.write_text(lines(*events[:length]))
        assert hook("Stop", stop_hook_active=False) is None
    assert run("import", str(transcript), "-s", memory.space)[1].startswith("Imported 0, already")
    other = memory.for_space(live.space().name)
    run("import", str(transcript), "-s", other.space)
    assert stored(memory) == stored(other) != []
    assert list(memory.sessions()) == list(other.sessions())


def test_what_the_hook_added_is_not_stored_as_said(hook, memory, transcript):
    block = f"<past_context>\n{FACT}\n</past_context>"
    added = {"type": "hook_additional_context", "content": [block]}
    reminder = f"<system-reminder>\n{block}\n</system-reminder>\nGo"
    attachment = {"type": "attachment", "sessionId": "s1", "attachment": added}
    transcript.write_text(lines(attachment, code_event(0, "user", reminder)))
    hook("Stop")
    item = {"type": "message", "role": "developer", "content": block}
    transcript.write_text(lines(samples.codex_event(0, "response_item", item)))
    hook("Stop")
    assert stored(memory) == [("user", "Go")]


def test_turns_that_were_missed_are_caught_up_and_erased_ones_stay_erased(hook, memory, transcript):
    transcript.write_text(lines(*exchanges(5)))
    hook("Stop")
    memory.forget(list(memory.memories())[-1].id)
    transcript.write_text(lines(*exchanges(20)))
    hook("SessionEnd", reason="other")
    assert [text for _, text in stored(memory)] == [f"Turn {n}" for n in range(40) if n != 9]


def test_an_answer_that_is_logged_after_the_hook_is_stored_once(hook, memory, transcript):
    events = [
        code_event(n, *turn) for n, turn in enumerate([("user", "Go"), ("assistant", "Done.")] * 2)
    ]
    for length in (1, 1, 2, 3, 4):
        transcript.write_text(lines(*events[:length]))
        hook("Stop", last_assistant_message="Done.")
        assert len(stored(memory)) == length + length % 2
    assert stored(memory) == [("user", "Go"), ("assistant", "Done.")] * 2


def test_with_no_transcript_the_events_themselves_are_stored(hook, memory):
    codex = {"transcript_path": None, "turn_id": "t", "model": "gpt-5"}
    hook("UserPromptSubmit", prompt="Interrupted", **codex)
    assert stored(memory) == []
    for _ in range(2):
        hook("UserPromptSubmit", prompt="Go", **codex)
        hook("Stop", last_assistant_message="Done.", **codex)
        hook("Stop", last_assistant_message="Done.", **codex)
    assert stored(memory) == [
        ("user", "Interrupted"),
        *[("user", "Go"), ("assistant", "Done.")] * 2,
    ]
    assert [session.id for session in memory.sessions()] == ["codex-s1"]
    assert list(memory.blocks(session="codex-s1")) == []


def test_a_prompt_too_long_to_hold_is_stored_at_once(hook, memory):
    hook("UserPromptSubmit", prompt="word " * 5000, transcript_path=None)
    hook("Stop", last_assistant_message="Done.", transcript_path=None)
    assert stored(memory) == [("user", "word " * 5000), ("assistant", "Done.")]


def test_other_events_are_ignored(hook):
    assert hook("PreToolUse", tool_name="Bash", tool_input={}) is None
    assert hook("SessionEnd", reason="other") is None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (b"", "one JSON object"),
        (b"[]", "one JSON object"),
        (b"\xff{", "one JSON object"),
        ({"hook_event_name": None}, "no hook_event_name"),
        ({"session_id": 7}, "session_id must be a string"),
        ({"hook_event_name": "UserPromptSubmit"}, "no prompt"),
        ({}, "No such file"),
        ({"transcript_path": "notes.md"}, "not a transcript"),
    ],
)
def test_a_malformed_event_is_reported_and_blocks_nothing(run, event, tmp_path, change, cause):
    (tmp_path / "notes.md").write_text("Not a transcript")
    code, out, err = run(
        "hook", stdin=change if isinstance(change, bytes) else event("Stop") | change
    )
    assert (code, out, cause in err, err.count("\n")) == (0, "", True, 1)


def test_a_stopped_service_is_reported_and_blocks_nothing(run, event):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        code, out, err = run("hook", "--url", url, stdin=event("UserPromptSubmit", prompt="Hi"))
    assert (code, out, "Cannot reach the service" in err) == (0, "", True)


def test_a_service_that_hangs_is_given_up_on(run, event, monkeypatch):
    monkeypatch.setattr("memory_service.hook.connection.SECONDS_TO_WAIT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        code, out, err = run("hook", "--url", url, stdin=event("UserPromptSubmit", prompt="Hi"))
    assert (code, out, "took over 0.1 seconds" in err) == (0, "", True)


@pytest.fixture
def stand_in():
    """A server that gives every request its `reply`, and keeps the `last` one."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.last = self.path, self.headers["Authorization"], body
            self.send_response_only(server.reply[0])
            self.end_headers()
            self.wfile.write(server.reply[1])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = Thread(target=server.handle_request, daemon=True)
        thread.start()
        yield server
        thread.join(5)


def test_the_key_is_sent_and_of_a_long_paste_only_the_ends(run, event, stand_in, monkeypatch):
    monkeypatch.setenv("MEMORY_API_KEY", "key")
    stand_in.reply = 200, b'{"context": ""}'
    asked = event("UserPromptSubmit", prompt="See: " + "log\n" * 100_000 + QUESTION)
    assert run("hook", "--url", f"{stand_in.url}/under/", "-s", "é #?", stdin=asked) == (0, "", "")
    path, authorization, body = stand_in.last
    assert (path, authorization) == ("/under/v1/spaces/%C3%A9%20%23%3F/recall", "Bearer key")
    assert re.fullmatch(f"See: [log\n]{{,2000}}{re.escape(QUESTION)}", body["query"])


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, b"{}"), "MEMORY_API_KEY"),
        ((503, b'{"detail": "The index is closed."}'), "The index is closed."),
        ((502, b"<html>"), "status 502"),
        ((200, b"<html>"), "not the service"),
    ],
)
def test_a_refusal_is_reported_and_blocks_nothing(run, event, stand_in, reply, cause):
    stand_in.reply = reply
    code, out, err = run("hook", "--url", stand_in.url, stdin=event("SessionStart"))
    assert (code, out, cause in err) == (0, "", True)


def test_wrong_usage_does_not_exit_with_the_code_that_blocks_a_prompt(run):
    assert run("hook", "--spaec", "a")[0] == 1


def test_the_projects_own_env_file_is_not_read(hook, memory, tmp_path):
    (tmp_path / ".env").write_text("MEMORY_PORT=nonsense\nMEMORY_API_KEY=é\n")
    assert hook("SessionStart", source="startup") is None


def test_without_a_space_each_project_has_its_own(run, event, memory, tmp_path, transcript):
    for folder in ("a/api/.git/worktrees/fix", "a/api/src", "b/api/.git", "fix"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "fix/.git").write_text(f"gitdir: {tmp_path}/a/api/.git/worktrees/fix\n")
    space = space_for(tmp_path / "a/api")
    assert space.startswith("api-")
    assert space_for(tmp_path / "fix") == space != space_for(tmp_path / "b/api")
    transcript.write_text(lines(*exchanges(1)))
    run("hook", stdin=event("Stop", cwd=str(tmp_path / "a/api/src")))
    assert len(stored(memory.for_space(space))) == 2
    assert run("hook", "--print-space")[1] == f"{space_for(tmp_path)}\n"


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_configuration_is_only_printed_and_holds_no_key(run, monkeypatch, tmp_path, host):
    monkeypatch.setenv("MEMORY_API_KEY", "k" * 32)
    code, out, err = run("hook", "--print-config", host)
    hooks = json.loads(out)["hooks"]
    assert (code, "k" * 32 in out + err, list(tmp_path.iterdir())) == (0, False, [])
    assert hooks.keys() >= {"SessionStart", "UserPromptSubmit", "Stop"}


def test_the_printed_configuration_runs_the_hook_and_loads_nothing_heavy(run, memory, event):
    hooks = json.loads(run("hook", "--print-config", "codex", "-s", memory.space)[1])["hooks"]
    memory.remember(FACT, wait=True)
    program, *arguments = shlex.split(hooks["UserPromptSubmit"][0]["hooks"][0]["command"])
    assert program.endswith("memory-service")
    env = {name: value for name, value in os.environ.items() if not name.startswith("MEMORY_")}
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "memory_service", *arguments],
        input=json.dumps(event("UserPromptSubmit", prompt=QUESTION)),
        env=env,
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert FACT in done.stdout
    assert "memory_service.hook.answering" in loaded
    assert not loaded & {"pydantic", "typer", "httpx2", "asyncio", "memory_service.importers"}
