"""A space with the reviewer on, and the LLM's answers for it."""

import json

from tests.live import ok

MARKER = "zq7marker"


def found(notes=None, **blocks):
    return json.dumps({"notes": [{"key": k, "text": t} for k, t in (notes or {}).items()]} | blocks)


class Reviewed:
    """A space with the reviewer on, whose jobs run only when the test says."""

    def __init__(self, service, llm):
        self.service, self.llm, self.space = service, llm, service.space()
        self.work = service.runtime.worker.drain
        llm.otherwise = found()
        ok(self.space.request("PATCH", json={"reviewer": True}))

    def hear(self, message, *answers, **fields):
        self.llm.script(*answers)
        [told] = self.space.say(message, wait=False, **fields)
        self.work()
        assert not self.llm.answers
        return told

    def notes(self):
        notes = self.space.listed(kinds="semantic,episodic,procedural")
        return {note["key"]: note["text"] for note in notes if not note["superseded"]}

    def note(self):
        [note] = self.space.listed(kinds="semantic")
        return note

    def blocks(self, **scope):
        return {b["name"]: b["text"] for b in self.space.get("/scratchpad", **scope)["items"]}

    def export(self):
        return self.space.request("GET", "/export").text

    def sources(self):
        records = map(json.loads, self.export().splitlines())
        return {r.get("key") or r["name"]: set(r["sources"]) for r in records if r.get("sources")}


def dated(text, day, **fields):
    return {"role": "user", "content": text, "created_at": f"{day}T19:30:00-08:00", **fields}


def cited(**notes):
    found = [{"key": key, "text": text, "turns": turns} for key, (text, turns) in notes.items()]
    return json.dumps({"notes": found})
