"""Has the running code write the files of a new format.

python -m tests.compatibility.record tests/compatibility/format-N
"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from evals.local import local_service
from tests.live import Space, eventually, ok

READ_BACK = (
    *("/memories", "/sessions", "/scratchpad", "/scratchpad?session=trip"),
    "/sessions/photos/messages?format=original",
)


def fill(space):
    call = {"id": "c1", "function": {"name": "trains", "arguments": '{"to": "Braga"}'}}
    turns = [
        {"role": "user", "name": "Alex", "content": "I moved to Porto.", "metadata": {"a": 1}},
        {"role": "user", "content": "Never mind this one."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "09:15 from São Bento"},
    ]
    dated = {"created_at": "2024-03-01T09:00:00Z"}
    space.say(*(turn | dated | {"id": f"m{n}"} for n, turn in enumerate(turns)), session="trip")
    space.erase("/memories/m1")
    space.note("Alex drives a Fiat.", id="fiat", key="car", **dated)
    space.note("Alex drives a Kia.", id="kia", key="car", agent="planner")
    space.note("Answer briefly.", id="rule", kind="procedural")
    ok(space.request("PUT", "/scratchpad/goals", {"text": "See Braga."}))
    ok(space.request("PUT", "/scratchpad/plan?session=trip", {"text": "Go by train."}))
    ok(space.request("PATCH", json={"retention_days": 36_500, "timezone": "Europe/Lisbon"}))

    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    evening = {"role": "user", "created_at": "2024-03-03T19:30:00-08:00"}
    pictured = evening | {"id": "p0", "content": [{"type": "text", "text": "A puffin."}, image]}
    space.say(
        pictured, evening | {"id": "p1", "content": "A gul."}, session="photos", keep_original=True
    )
    ok(space.request("PATCH", "/memories/p1?wait=true", {"text": "A gull."}))
    ok(space.request("PATCH", "/sessions/photos", {"title": "Seabirds"}))
    eventually(lambda: space.get()["pending"] == 0)


def record(target, data):
    with local_service(data) as service, httpx2.Client(base_url=service.url, timeout=90) as http:
        fill(space := Space(http, "alex"))
        answers = {path: ok(space.request("GET", path))["items"] for path in READ_BACK}
        (target / "export.jsonl").write_bytes(space.request("GET", "/export").content)
        key = ok(http.post("/v1/keys", json={"spaces": "al*"}))["key"]
    (target / "answers.json").write_text(json.dumps({"key": key, **answers}, indent=1) + "\n")
    # GNU tar, since tarfile cannot leave out the holes that most of the index's files are.
    options = ["--create", "--xz", "--sparse", "--hole-detection=raw", "--owner=0", "--group=0"]
    subprocess.run(["tar", *options, "-f", target / "data.tar.xz", "-C", data, "."], check=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    with TemporaryDirectory() as scratch:
        record(folder, Path(scratch))
