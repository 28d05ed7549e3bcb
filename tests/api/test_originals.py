"""History as it was sent: `keep_original` and `?format=original`."""

import json

import pytest

from tests.domain.messages.conversations import ARGUMENTS, HOSTED, LOOPS, RAIN
from tests.live import ok

MESSAGES = "/sessions/s/messages"
SECRET = "ghp_" + "aB3dE5gH7j" * 3 + "K9mN1p"


def keep(space, *messages, **options):
    return space.say(*messages, keep_original=True, wait=False, **options)


def sent(space, session="s", **params):
    items = space.listed(f"/sessions/{session}/messages", format="original", **params)
    return [item["message"] for item in items]


def photo(data):
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    return {"role": "user", "content": [{"type": "text", "text": "Look"}, image]}


@pytest.mark.parametrize("framework", LOOPS)
def test_every_frameworks_messages_come_back_whole_and_in_order(space, framework):
    messages = LOOPS[framework] + HOSTED.get(framework, [])
    keep(space, *messages)
    assert json.dumps(sent(space, limit=3)) == json.dumps(messages)
    assert sent(space, order="desc", limit=3) == messages[::-1]


def test_the_original_is_only_kept_and_only_shown_when_asked_for(space):
    keep(space, photo("AAAA"))
    space.say(photo("BBBB"), wait=False)
    assert sent(space) == [photo("AAAA"), {"role": "user", "content": "Look\n[image]"}]
    assert space.listed(MESSAGES) == space.listed()


def test_a_turn_with_no_original_comes_in_openais_shape(space):
    space.say(*LOOPS["anthropic"][1:3], LOOPS["ai_sdk-ui"][1], wait=False)
    caller, result, run = space.listed(MESSAGES, format="original")
    function = {"name": "weather", "arguments": json.dumps(ARGUMENTS)}
    calls = [{"id": "c1", "type": "function", "function": function}]
    assert caller["message"] == {"role": "assistant", "content": "Looking.", "tool_calls": calls}
    assert result["message"] == {"role": "tool", "tool_call_id": "c1", "content": RAIN}
    assert (run["message"]["tool_calls"], run["more_messages"]) == (calls, [result["message"]])


def test_an_edit_of_the_text_but_not_of_the_metadata_discards_the_original(space):
    [turn] = keep(space, photo("AAAA") | {"metadata": {"seen": False}})
    path = f"/memories/{turn}"
    ok(space.request("PATCH", path, {"metadata": {"seen": True}}))
    assert sent(space) == [photo("AAAA") | {"metadata": {"seen": True}}]
    ok(space.request("PATCH", path, {"text": "See"}))
    assert sent(space) == [{"role": "user", "content": "See"}]


def test_an_export_carries_the_originals(service):
    source, copy = service.space(), service.space()
    keep(source, *LOOPS["openai-responses"])
    ok(copy.request("POST", "/import", content=source.request("GET", "/export").content))
    assert sent(copy) == LOOPS["openai-responses"]


def test_a_providers_id_stops_a_retry_but_not_a_copy_or_a_return_after_erasure(space):
    items = LOOPS["openai-responses"][1:4]
    assert keep(space, *items) == keep(space, *items) == ["rs_1", "msg_1", "fc_1"]
    keep(space, *items, session="branch")
    assert sent(space) == sent(space, "branch") == items
    space.erase("/sessions/s", wait=False)
    keep(space, *items)
    assert sent(space) == items


def test_an_id_of_the_callers_own_stays_erased(space):
    message = {"role": "user", "content": "Forget this.", "id": "m1"}
    keep(space, message)
    space.erase("/memories/m1", wait=False)
    keep(space, message)
    assert sent(space) == []


def test_an_original_over_the_limit_is_refused_and_nothing_is_stored(space):
    messages = [photo("AAAA"), photo("A" * 2**21)]
    refused = space.request("POST", MESSAGES, {"messages": messages, "keep_original": True})
    assert (refused.status_code, refused.json()["field"]) == (413, "messages.1")
    assert "MEMORY_MAX_TEXT_BYTES" in refused.json()["detail"]
    assert space.listed() == []


def test_no_file_holds_a_secret_or_an_original_that_was_erased(start):
    live = start()
    space = live.space()
    thought = {"type": "thinking", "thinking": f"It is {SECRET}", "signature": "c2ln"}
    leaky = {"role": "assistant", "content": [thought, {"type": "text", "text": f"Use {SECRET}"}]}
    assert ok(space.request("POST", MESSAGES, {"messages": [leaky], "keep_original": True})) == {
        "ids": [space.listed()[0]["id"]],
        "redacted": 2,
    }
    assert live.files_holding(SECRET) == []

    marks = ["ErasedAlone", "EditedAway", "InTheSession"]
    alone, edited, _ = keep(space, *map(photo, marks))
    assert all(map(live.files_holding, marks))
    space.erase(f"/memories/{alone}")
    ok(space.request("PATCH", f"/memories/{edited}?wait=true", {"text": "See"}))
    assert [bool(live.files_holding(mark)) for mark in marks] == [False, False, True]
    space.erase("/sessions/s")
    assert live.files_holding(marks[2]) == []
