"""What earlier releases wrote, which `record.py` kept. Those files are never written again."""

import json
import tarfile
from pathlib import Path

import pytest

from memory_service.store.migrations import FORMAT_VERSION
from tests.live import eventually, ok

FORMATS = [Path(__file__).with_name(f"format-{n}") for n in range(1, int(FORMAT_VERSION) + 1)]
pytestmark = pytest.mark.parametrize("written", FORMATS, ids=lambda folder: folder.name)


def check(space, answers):
    for path in answers.keys() - {"key"}:
        items = ok(space.request("GET", path))["items"]
        for item, before in zip(items, answers[path], strict=True):
            before.pop("etag", None)  # an installation's own
            assert item.items() >= before.items()

    eventually(lambda: space.get()["pending"] == 0)
    assert (space.get()["failed"], space.get()["retention_days"]) == (0, 36_500)
    assert space.recalled("Which city is home?", filter={"metadata": {"a": 1}}) == ["m0"]
    cars = space.recalled("What car does Alex have?")
    assert (cars[0], "fiat" in cars) == ("kia", False)

    prompt = ok(space.request("POST", "/sessions/trip/context", {}))["messages"]
    (call,) = (call for message in prompt for call in message.get("tool_calls", ()))
    assert json.loads(call["function"]["arguments"]) == {"to": "Braga"}

    # A resend is recognised, what was erased stays so, and the session goes on.
    first = {"role": "user", "name": "Alex", "content": "I moved to Porto.", "metadata": {"a": 1}}
    erased = {"role": "user", "content": "Never mind this one.", "id": "m1"}
    *_, new = space.say(first | {"id": "m0"}, erased, "A heron.", session="trip")
    history = space.listed("/sessions/trip/messages")
    assert [turn["id"] for turn in history] == ["m0", "m2", "m3", new]

    if "/sessions/photos/messages?format=original" in answers:  # from format 2 on
        assert space.get()["timezone"] == "Europe/Lisbon"
        assert "2024-03-03" in space.recall("puffin", filter={"memory": "p0"})["context"]
        space.say({"role": "user", "id": "p1", "content": "A gul."}, session="photos")
        assert space.get("/memories/p1")["text"] == "A gull."


def test_a_data_folder_opens_with_all_that_it_held(start, tmp_path, written):
    with tarfile.open(written / "data.tar.xz") as archive:
        archive.extractall(tmp_path / "old", filter="data")
    live, answers = (
        start(data_dir=tmp_path / "old"),
        json.loads((written / "answers.json").read_bytes()),
    )
    assert live.http.get("/v1/spaces/alex").status_code == 401
    live.http.headers["Authorization"] = f"Bearer {answers['key']}"
    assert live.http.get("/v1/spaces/sam").status_code == 403
    check(live.space("alex"), answers)


def test_an_export_imports_with_all_that_it_held(space, written):
    ok(space.request("POST", "/import", content=(written / "export.jsonl").read_bytes()))
    check(space, json.loads((written / "answers.json").read_bytes()))
