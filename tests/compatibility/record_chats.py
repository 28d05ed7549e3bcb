"""Has a release write some chats as a data folder, a backup, an export and a PostgreSQL dump.

git archive 51ce40a --prefix=release/ | tar -x
python -m tests.compatibility.record_chats release tests/compatibility/format-1/chats
"""

import json
import lzma
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from evals.local import local_service
from evals.postgres import find_programs, throwaway_postgres
from tests.chatting import assistant, dialogue, user
from tests.live import Space, eventually, ok
from tests.scripted_llm import Reply, scripted_llm

READ_BACK = ("/memories", "/sessions", "/scratchpad")

_PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
_CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": '{"a": 1}'}}
# What each client holds, by its session. The one called None names no session.
CHATS = {
    None: dialogue("Plan my garden.", "How big is it?", "Ten metres.", "Plant beans."),
    "tools": [
        user([{"type": "text", "text": "What bird is this?"}, _PICTURE]),
        assistant(None, tool_calls=[_CALL]),
        {"role": "tool", "tool_call_id": "c1", "content": "Ardea cinerea"},
        assistant("<think>Latin.</think>A heron."),
    ],
    "erased-turn": dialogue(
        "I need a bank.", "Why?", "My PIN is 4471.", "Hide it.", "Will do.", "OK"
    ),
    "erased-last": dialogue("I need a safe.", "What for?", "The code is 9182.", "Got it."),
    "corrected": dialogue("Call my doctor.", "Who?", "Dr Quill of Elm Road.", "Calling."),
    "erased-session": dialogue("Yes please.", "OK", "My locker is 7733.", "Noted, 7733."),
    "by-api": dialogue(
        "Pay the rent.", "From where?", "Account 5566.", "Paid.", "To Mr Vex.", "Yes"
    ),
}
ERASED = ("My PIN is 4471.", "The code is 9182.", "Got it.", "Account 5566.")
CORRECTED = {"Dr Quill of Elm Road.": "My doctor.", "To Mr Vex.": "To the landlord."}


def chat(space, llm, session, turns):
    headers = {"X-Memory-Session": session} if session else {}
    for place, turn in enumerate(turns):
        if turn["role"] == "assistant":
            calls = (("look", '{"a": 1}'),) if turn.get("tool_calls") else ()
            llm.script(Reply(turn["content"], calls))
            body = {"model": "any", "messages": turns[:place]}
            ok(space.request("POST", "/chat/completions", body, headers=headers))


def fill(space, llm):
    for session, turns in CHATS.items():
        if session == "by-api":
            space.say(*turns, session=session)
        else:
            chat(space, llm, session, turns)
    paths = {memory["text"]: f"/memories/{memory['id']}" for memory in space.listed()}
    for text in ERASED:
        space.erase(paths[text])
    for text, corrected in CORRECTED.items():
        ok(space.request("PATCH", paths[text], {"text": corrected}))
    space.erase("/sessions/erased-session")

    space.note("Answer briefly.", kind="procedural", key="style")
    space.note("Likes a plain style.", key="style")  # which switched the rule off
    notes = [{"key": "pet", "text": "Has a cat."}]
    llm.script(json.dumps({"notes": notes, "preferences": "Trains."}))
    ok(space.request("PATCH", json={"reviewer": True}))
    space.say({"role": "user", "content": "A cat, and trains.", "id": "told"}, session="reviewed")
    eventually(lambda: space.listed("/scratchpad"))
    ok(space.request("PATCH", "/scratchpad/preferences", {"append": "Boats."}))
    eventually(lambda: space.get()["pending"] == 0)
    time.sleep(1)  # for the last clean-up jobs


@contextmanager
def filled(data, env):
    """Run the release, fill the space, and give what it answers and what it exports."""
    with scripted_llm() as llm:
        env = env | {f"MEMORY_{name.upper()}": value for name, value in llm.settings.items()}
        with (
            local_service(data, env) as service,
            httpx2.Client(base_url=service.url, timeout=90) as http,
        ):
            fill(space := Space(http, "sam"), llm)
            answers = {path: space.listed(path) for path in READ_BACK}
            yield json.dumps(answers) + "\n", space.request("GET", "/export").content


def record(release, target, scratch):
    env = {"PYTHONPATH": str(release), "MEMORY_EMBEDDING_MODEL": "intfloat/e5-small-v2"}
    with filled(scratch / "data", env) as (answers, export):
        (target / "sqlite.json").write_text(answers)
        (target / "export.jsonl").write_bytes(export)
        command = [sys.executable, "-m", "memory_service", "backup", scratch / "backup.db"]
        environment = os.environ | env | {"MEMORY_DATA_DIR": str(scratch / "data")}
        subprocess.run(command, cwd=scratch, env=environment, check=True)
    (target / "backup.db.xz").write_bytes(lzma.compress((scratch / "backup.db").read_bytes()))
    options = ["--create", "--xz", "--sparse", "--hole-detection=raw", "--owner=0", "--group=0"]
    archive = ["-f", target / "data.tar.xz", "-C", scratch / "data", "."]
    subprocess.run(["tar", *options, *archive], check=True)

    with throwaway_postgres(programs := find_programs()) as server:
        url = server.new_database()
        with filled(scratch / "index", env | {"MEMORY_DATABASE_URL": url}) as (answers, _):
            (target / "postgresql.json").write_text(answers)
        command = [programs / "pg_dump", "--inserts", "--no-owner", url]
        dump = subprocess.run(command, capture_output=True, check=True).stdout
    (target / "postgresql.sql.xz").write_bytes(lzma.compress(dump))


if __name__ == "__main__":
    source, folder = (Path(argument).resolve() for argument in sys.argv[1:])
    folder.mkdir()
    with TemporaryDirectory() as temporary:
        record(source, folder, Path(temporary))
