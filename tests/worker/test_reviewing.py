"""What the reviewer reads, and the notes and blocks that it writes."""

import json

import pytest
from prometheus_client import REGISTRY

from memory_service.inference.llm import LlmError
from memory_service.text.fence_tags import without_blocks
from memory_service.text.tokens import count_tokens
from memory_service.worker.review_prompts import Findings
from memory_service.worker.reviewing import MOST_TOKENS
from tests.live import eventually, ok
from tests.scripted_llm import TOO_LONG
from tests.worker.reviewed import MARKER, Reviewed, cited, dated, found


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


def test_a_rewritten_note_has_the_date_of_its_latest_turn(reviewed):
    reviewed.hear(dated("I live in Porto.", "2026-03-03"), found({"home": "Lives in Porto."}))
    assert reviewed.note()["created_at"] == "2026-03-04T03:30:00Z"
    moved = found({"home": "Moved to Braga."}), "Lives in Braga."
    reviewed.hear(dated("I moved to Braga.", "2026-06-01"), *moved)
    assert reviewed.note()["origin"] == "reviewer"
    quoted = reviewed.space.recall("Where?", filter={"kinds": ["semantic"]})["context"]
    assert "On Mon 2026-06-01" in quoted


def test_a_note_names_the_turns_that_it_rests_on(reviewed, llm):
    texts = ["I keep bees.", "They live in Braga.", "I have a cat.", "ok"]
    turns = [dated(text, f"2026-03-0{n}", id=f"t{n}") for n, text in enumerate(texts, 1)]
    llm.script(cited(bees=("Keeps bees in Braga.", [1]), pet=("Has a cat.", "turn 3")))
    reviewed.space.say(*turns, wait=False)
    reviewed.work()
    assert "- Turn 3:" in llm.prompts[0]
    # The LLM did not own up to the second turn, but its words give it away.
    assert reviewed.sources() == {"bees": {"t1", "t2"}, "pet": {"t3"}}
    days = {n["key"]: n["created_at"][:10] for n in reviewed.space.listed(kinds="semantic")}
    assert days == {"bees": "2026-03-02", "pet": "2026-03-04"}

    reviewed.space.erase("/memories/t4", wait=False)
    reviewed.work()
    assert (set(reviewed.notes()), len(llm.requests)) == ({"bees", "pet"}, 1)


def test_older_history_is_read_on_request_and_does_not_undo_newer_news(begin, llm, database_url):
    reviewed = begin(database_url=database_url)
    space = reviewed.space
    ok(space.request("PATCH", json={"reviewer": False}))
    space.say(dated("I live in Porto.", "2025-01-01"), session="old", wait=False)
    refused = space.request("POST", "/review")
    assert (refused.status_code, refused.json()["field"]) == (409, "reviewer")

    ok(space.request("PATCH", json={"reviewer": True}))
    reviewed.hear(dated("I moved to Braga.", "2026-01-01"), found({"home": "In Braga."}))
    llm.script(found({"home": "In Porto."}), "In Braga, after Porto.")
    assert ok(space.request("POST", "/review")) == {"sessions": 1}
    reviewed.work()
    assert llm.prompts[-1].index("In Porto.") < llm.prompts[-1].index("In Braga.")
    assert reviewed.note()["created_at"].startswith("2026-01-02")
    assert ok(space.request("POST", "/review")) == {"sessions": 0}


def test_imported_turns_are_reviewed(reviewed):
    turn = {"type": "memory", "id": "m", "kind": "message", "session": "s", "role": "user"}
    said = {"text": "I live in Porto.", "created_at": "2024-03-01T09:00:00Z", "origin": "import"}
    reviewed.llm.script(found({"home": "Lives in Porto."}))
    ok(reviewed.space.request("POST", "/import", content=json.dumps(turn | said)))
    reviewed.work()
    assert reviewed.notes() == {"home": "Lives in Porto."}
