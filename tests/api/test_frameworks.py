import json

import pytest

from tests.domain.messages.conversations import ANSWER, ARGUMENTS, HOSTED, LOOKING, LOOPS, RAIN
from tests.live import ok

MESSAGES = "/sessions/s/messages"


def prompt(space):
    """The session as the context builder gives it to a model."""
    body = {"filter": {"agent": "nobody"}}
    return ok(space.request("POST", "/sessions/s/context", body))["messages"]


@pytest.mark.parametrize("framework", LOOPS)
def test_every_frameworks_calls_reach_a_prompt_beside_their_results(space, framework):
    space.say(*LOOPS[framework], wait=False)
    messages = prompt(space)
    assert "Private thoughts" not in json.dumps([messages, space.listed()])
    caller, result, answer = messages[-3:]
    [call] = caller["tool_calls"]
    assert LOOKING in [message["content"] for message in messages]
    assert json.loads(call["function"]["arguments"]) == ARGUMENTS
    assert (result["tool_call_id"], RAIN in result["content"]) == (call["id"], True)
    assert answer == {"role": "assistant", "content": ANSWER}


@pytest.mark.parametrize("framework", ["anthropic", "openai-responses", "gemini-camelCase"])
def test_what_a_providers_own_tool_found_is_not_the_assistants_words(space, framework):
    space.say("What is six times seven?", *HOSTED[framework])
    messages = prompt(space)[-4:]
    assert [m["role"] for m in messages] == ["user", "assistant", "tool", "assistant"]
    assert ("Found 42" in messages[2]["content"], messages[3]["content"]) == (True, ANSWER)
    quoted = space.recall("Found 42")["context"]
    assert "Found 42" in quoted.partition(" returned: ")[2].partition("the assistant said")[0]


def test_results_without_ids_are_paired_by_their_tools_name(space):
    calls = [{"functionCall": {"name": name}} for name in "ab"]
    answers = [{"functionResponse": {"name": name, "response": {"of": name}}} for name in "ba"]
    space.say("Go", {"role": "model", "parts": calls}, {"parts": answers}, wait=False)
    assert [m["content"] for m in prompt(space)[-2:]] == ['{"of": "a"}', '{"of": "b"}']


def test_words_in_another_field_are_stored_or_the_field_is_named(space):
    space.say({"role": "user", "text": "Hello there"}, {"type": "human", "content": "Hi"})
    body = {"messages": [{"role": "user", "content": "One"}, {"role": "user", "body": "Two"}]}
    refused = space.request("POST", MESSAGES, body)
    assert (refused.status_code, refused.json()["field"]) == (422, "messages.1.body")
    assert [m["text"] for m in space.listed()] == ["Hello there", "Hi"]


@pytest.mark.parametrize("framework", ["ai_sdk-ui", "langchain-dumpd"])
def test_a_frameworks_own_ids_make_a_resend_harmless(space, framework):
    first, again = (space.say(*LOOPS[framework][:2], wait=False) for _ in range(2))
    assert first == again == [m["id"] for m in space.listed(MESSAGES)]


def test_fixing_a_typo_leaves_a_turns_calls_and_results_as_they_were(space):
    uses = [{"type": "tool_use", "id": c, "name": "look", "input": {"at": c}} for c in "ab"]
    results = [{"type": "tool_result", "tool_use_id": c, "content": f"Teh {c}"} for c in "ab"]
    caller = {"role": "assistant", "content": [{"type": "text", "text": "Teh plan"}, *uses]}
    ids = space.say("Go", caller, {"role": "user", "content": results}, wait=False)
    before = json.dumps(prompt(space))
    for path in (f"/memories/{each}" for each in ids[1:]):
        ok(space.request("PATCH", path, {"text": space.get(path)["text"].replace("Teh", "The")}))
    assert before.count("Teh") == 3
    assert json.dumps(prompt(space)) == before.replace("Teh", "The")
