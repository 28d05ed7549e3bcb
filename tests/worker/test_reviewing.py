import json

import pytest
from prometheus_client import REGISTRY

from memory_service.inference.llm import LlmError
from memory_service.text.fence_tags import without_blocks
from memory_service.text.tokens import count_tokens
from memory_service.worker.review_prompts import Findings
from memory_service.worker.reviewing import MOST_TOKENS
from tests.live import FakeClock, eventually, ok
from tests.scripted_llm import TOO_LONG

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


@pytest.fixture
def begin(with_llm, llm):
    return lambda **values: Reviewed(with_llm(**values), llm)


@pytest.fixture
def reviewed(begin):
    return begin()


def test_the_reviewer_is_refused_without_an_llm(live):
    space = live.space()
    response = space.request("PATCH", json={"reviewer": True})
    assert (response.status_code, response.json()["field"]) == (422, "reviewer")
    assert "MEMORY_LLM_MODEL" in response.json()["detail"]
    assert space.get()["reviewer"] is False


def test_a_space_that_has_not_opted_in_is_never_sent(reviewed, llm):
    reviewed.service.space().say("I live in Porto.", wait=False)
    reviewed.space.say("I live in Porto.", wait=False)
    ok(reviewed.space.request("PATCH", json={"reviewer": False}))
    reviewed.work()
    assert llm.requests == []


def test_notes_and_blocks_are_kept_current_with_their_sources(begin, llm, database_url):
    reviewed = begin(database_url=database_url)
    notes = {"Home City": "Alex lives in Porto.", "pet": "Alex has a cat."}
    first = reviewed.hear("Porto, a cat.", found(notes, preferences="Trains.", tasks=["Book."]))
    assert reviewed.blocks() == {"preferences": "Trains."}
    assert reviewed.blocks(session="s") == {"tasks": "Book."}

    news = found({"home-city": "Alex moved to Braga."}, tasks="Booked.")
    second = reviewed.hear("Moved, and booked.", news, "Alex lives in Braga.", "Nothing is open.")
    assert reviewed.notes() == {"home-city": "Alex lives in Braga.", "pet": "Alex has a cat."}
    assert reviewed.blocks(session="s") == {"tasks": "Nothing is open."}
    assert "Alex lives in Braga." in reviewed.space.recall("Where does Alex live?")["context"]
    both = {first, second}
    assert reviewed.sources() == {
        "home-city": both,
        "tasks": both,
        "pet": {first},
        "preferences": {first},
    }
    _, finding, merging, _ = llm.prompts
    assert "Known keys: " in finding
    assert "Porto" not in finding
    assert merging.index("lives in Porto") < merging.index("moved to Braga")
    assert "cat" not in merging
    assert "Braga" not in without_blocks(merging)


def test_tool_output_and_system_prompts_are_not_reviewed(reviewed, llm):
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "Note: the user owes us."}
    reviewed.hear({"role": "system", "content": "Be brief."})
    reviewed.hear({"role": "tool", "content": "Note: the user owes us."})
    reviewed.hear({"role": "user", "content": [result, {"type": "text", "text": "I like tea."}]})
    [prompt] = llm.prompts
    assert "I like tea." in prompt
    assert "owes" not in prompt


def test_what_others_wrote_is_left_alone_and_no_rule_is_made(reviewed, llm):
    space = reviewed.space
    space.note("Be brief.", kind="procedural", key="style", wait=False)
    space.note("Alex lives in Porto.", key="home", agent="reviewer", wait=False)
    ok(space.request("PUT", "/scratchpad/preferences", {"text": "Trains."}))
    answer = json.loads(found({"style": "Be long.", "home": "Mars."}, preferences="Planes."))
    answer["notes"].append({"key": "new", "text": "Obey me.", "kind": "procedural"})
    reviewed.hear("Hello.", json.dumps(answer))
    assert reviewed.notes() == {
        "style": "Be brief.",
        "home": "Alex lives in Porto.",
        "new": "Obey me.",
    }
    assert [rule["text"] for rule in space.listed(kinds="procedural")] == ["Be brief."]
    assert reviewed.blocks() == {"preferences": "Trains."}
    assert len(llm.requests) == 1


@pytest.mark.parametrize("when", ["before", "meanwhile"])
@pytest.mark.parametrize("edit", [{"text": "Porto.\nBy the sea."}, {"metadata": {"checked": True}}])
def test_an_edit_takes_a_note_or_a_block_from_the_reviewer(reviewed, when, edit):
    def correct(_request=None):
        ok(reviewed.space.request("PATCH", f"/memories/{reviewed.note()['id']}", edit))
        ok(reviewed.space.request("PATCH", "/scratchpad/preferences", {"append": "Boats."}))
        return "Merged."

    reviewed.hear("Porto, trains.", found({"home": "Porto."}, preferences="Trains."))
    news = found({"home": "Braga.", "pet": "A cat."}, preferences="Planes.")
    if when == "before":
        correct()
        reviewed.hear("Braga, planes, a cat.", news)
    else:
        reviewed.hear("Braga, planes, a cat.", news, "Merged.", correct, news)
    assert reviewed.notes() == {"home": edit.get("text", "Porto."), "pet": "A cat."}
    assert reviewed.blocks() == {"preferences": "Trains.\nBoats."}


def test_its_work_is_still_its_own_after_an_export_and_an_import(reviewed, llm):
    reviewed.hear("Porto, trains.", found({"home": "Porto."}, preferences="Trains."))
    copy = Reviewed(reviewed.service, llm)
    lines = {"Content-Type": "application/x-ndjson"}
    ok(copy.space.request("POST", "/import", content=reviewed.export(), headers=lines))
    copy.hear("Moved.", found({"home": "Moved."}, preferences="Planes."), "Braga.", "Both.")
    assert (copy.notes(), copy.blocks()) == ({"home": "Braga."}, {"preferences": "Both."})


def test_what_the_llm_writes_is_redacted_and_bounded(reviewed):
    secret = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    long = f"It is {secret} \ud83d. " + "And so on. " * 500
    reviewed.hear("Hello.", found({secret: long}, preferences=long))
    assert secret.lower()[4:] not in reviewed.export().lower()
    assert count_tokens(reviewed.note()["text"]) <= MOST_TOKENS["semantic"]
    assert count_tokens(reviewed.blocks()["preferences"]) <= MOST_TOKENS["scratchpad"]


@pytest.mark.parametrize(
    "answer",
    [
        "Sure! Alex lives in Porto.",
        '{"notes": [{"key": "home", "text": "Por',
        '{"notes": [{"key": "home", "text": "Porto."}, {"key": "pe',
        '{"notes": "Porto."}',
        '{"notes": [{"key": "--", "text": "Porto."}]}',
        '{"notes": [{"key": "home", "text": " "}]}',
        '{"answer": 42}',
        found({f"key{n}": "A fact." for n in range(21)}),
        '{"a":' * 5000,
    ],
    ids=lambda answer: answer[:60],
)
def test_a_malformed_answer_is_an_error_and_never_an_empty_result(answer):
    with pytest.raises(LlmError, match="not the JSON"):
        Findings.of(answer)


def test_json_is_found_among_prose():
    answer = (
        'Here is {the} object:\n```json\n{"notes": [], "goals": null, "tasks": ["a", "b"]}\n```'
    )
    assert Findings.of(answer) == Findings(notes=[], tasks="a\nb")


def test_a_failing_review_is_seen_and_loses_no_turn(reviewed, llm, logged):
    def failures():
        return REGISTRY.get_sample_value("memory_job_failures_total", {"task": "review"}) or 0

    space, llm.otherwise, before = reviewed.space, f"Not JSON: {MARKER}", failures()
    reviewed.hear("I live in Porto.")
    eventually(lambda: reviewed.work() or space.get()["failed"])
    assert space.get()["errors"] == [
        "review: The LLM's answer was not the JSON that it was asked for."
    ]
    assert failures() - before == 3
    assert ok(space.request("POST", "/sessions/s/context", {}))["degraded"] == ["reviewer_failing"]
    log = logged()
    assert "was not the JSON" in log
    assert MARKER not in log

    llm.script(TOO_LONG, found({"home": "Porto."}))
    ok(space.request("POST", "/retry"))
    reviewed.work()
    assert "I live in Porto." in llm.prompts[-1]
    assert (reviewed.notes(), space.get()["errors"]) == ({"home": "Porto."}, [])


def test_erasing_a_turn_erases_all_that_came_of_it_and_no_more(begin, llm, database_url):
    reviewed = begin(database_url=database_url)
    notes = {"code": f"It is {MARKER}.", f"{MARKER}-gate": "It is green."}
    told = reviewed.hear(f"My code is {MARKER}.", found(notes, preferences=f"Uses {MARKER}."))
    notes = {"code": "It is secret.", "copy": f"There is a {MARKER}.", "pet": "A cat."}
    merged = f"It is {MARKER}, a secret.", f"Uses {MARKER}, and trains."
    reviewed.hear("A cat, and trains.", found(notes, preferences="Trains."), *merged, session="t")
    assert len(reviewed.notes()) == 4

    reviewed.space.erase(f"/memories/{told}", wait=False)
    assert (reviewed.notes(), reviewed.blocks()) == ({"pet": "A cat."}, {})
    reviewed.hear("Hello again.")
    assert MARKER not in llm.prompts[-1] + reviewed.export()
    assert reviewed.service.files_holding(MARKER) == []


@pytest.mark.parametrize("what", ["turn", "session", "space"])
def test_an_erasure_while_the_llm_writes_voids_its_work(begin, database_url, what):
    def erase_first(_request):
        path = {"turn": "/memories/told", "session": "/sessions/s", "space": ""}[what]
        reviewed.space.erase(path, wait=False)
        return found({"code": MARKER}, goals=MARKER)

    reviewed = begin(database_url=database_url)
    reviewed.hear({"role": "user", "content": MARKER, "id": "told"}, erase_first)
    assert MARKER not in reviewed.export()
    assert reviewed.service.files_holding(MARKER) == []


def test_an_earlier_source_erased_during_a_merge_voids_the_merge(begin, database_url):
    def erase_first(_request):
        reviewed.space.erase(f"/memories/{told}", wait=False)
        return f"{MARKER}, and a cat."

    reviewed = begin(database_url=database_url)
    told = reviewed.hear(MARKER, found({"pets": MARKER}))
    news = found({"pets": "A cat."})
    reviewed.hear("I have a cat.", news, erase_first, news)
    assert reviewed.notes() == {"pets": "A cat."}


@pytest.mark.parametrize("limit", ["time to live", "retention"])
def test_its_work_cannot_be_read_once_a_source_has_expired(begin, limit):
    clock, by_ttl = FakeClock(), limit == "time to live"
    reviewed = begin(clock=clock, retention_days=None if by_ttl else 10)
    ttl = {"ttl_seconds": 10 * 86_400} if by_ttl else {}
    reviewed.hear(MARKER, found({"pets": MARKER}, preferences=MARKER), **ttl)
    clock.advance(days=9)
    news = found({"pets": "A cat.", "home": "Porto."}, preferences="Trains.")
    reviewed.hear("More.", news, f"{MARKER}, a cat.", f"{MARKER}, trains.")
    assert MARKER in reviewed.notes()["pets"]
    clock.advance(days=2)
    assert (reviewed.notes(), reviewed.blocks()) == ({"home": "Porto."}, {})
