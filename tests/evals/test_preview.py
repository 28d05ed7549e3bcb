"""The preview command, against the real service."""

import json
import re

import httpx2
import pytest
from typer.testing import CliRunner

from evals.__main__ import app
from evals.errors import EvalError
from memory_client import Client

TURNS = [  # not in time order, as in many exports
    ("later", "2024-05-01T09:00:00Z", "user", "What is my <b>parrot</b> called?"),
    ("later", "2024-05-01T09:01:00Z", "assistant", "The parrot is called Afterwards."),
    ("first", "2024-03-01T09:00:00Z", "user", "My parrot is called Biscuit."),
]


@pytest.fixture
def preview(live, tmp_path):
    def preview(file, *arguments):
        words = ["preview", file, "--url", live.url, "--out", tmp_path, *arguments]
        CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        page = (tmp_path / "preview.html").read_text("utf-8")
        return re.findall(r"<article.*?</article>", page, re.DOTALL)

    return preview


@pytest.fixture
def chats(tmp_path):
    path = tmp_path / "chats.json"
    names = ("session", "created_at", "role", "content")
    path.write_text(json.dumps([dict(zip(names, turn, strict=True)) for turn in TURNS]))
    return path


@pytest.fixture
def export(live, tmp_path):
    path = tmp_path / "export.jsonl"
    with Client("to-preview", url=live.url) as client:
        for session, time, role, text in TURNS:
            client.add(session, [{"role": role, "content": text, "created_at": time}])
        path.write_text("".join(json.dumps(line) + "\n" for line in client.export()))
    httpx2.delete(f"{live.url}/v1/spaces/to-preview").raise_for_status()
    return path


@pytest.mark.parametrize("source", ["chats", "export"])
def test_a_message_sees_only_what_came_before_it(preview, live, request, source):
    first, later = preview(request.getfixturevalue(source))
    assert "nothing quoted" in first
    assert "Biscuit" in later
    assert "Afterwards" not in later
    assert "&lt;b&gt;parrot" in later
    spaces = httpx2.get(f"{live.url}/v1/spaces", params={"limit": 200}).json()["items"]
    assert not [space for space in spaces if space["id"].startswith("eval-")]


def test_only_the_latest_turns_are_replayed(preview, chats):
    [later] = preview(chats, "--turns", 2)
    assert "nothing quoted" in later


def test_a_file_with_no_messages_is_refused(preview, tmp_path):
    (tmp_path / "notes.md").write_text("The boiler is in the loft.")
    with pytest.raises(EvalError, match="no message from a user"):
        preview(tmp_path / "notes.md")
    with pytest.raises(EvalError, match="Cannot read"):
        preview(tmp_path / "absent.json")
