"""Fitting a client's own messages. The stored session's route is in tests/api/test_context.py."""

from copy import deepcopy

import pytest

from memory_service.domain.access import Caller
from memory_service.domain.errors import InvalidError
from memory_service.prompt.cost import json_cost, prompt_cost
from memory_service.text.fence_tags import without_blocks

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 50_000}}
TOOLS = [{"type": "function", "function": {"name": "run", "description": "Runs it. " * 100}}]
CALL = {"id": "odd.id:0", "type": "function", "function": {"name": "run", "arguments": "{"}}


def fit(live, space, messages, **options):
    return live.runtime.services.context.from_client_messages(
        Caller("test").reading(space.name), messages, **options
    )


def chat(turns):
    return [
        {"role": ("user", "assistant")[n % 2], "content": f"Small talk number {n}, of no account."}
        for n in range(turns)
    ]


def test_messages_that_fit_pass_through_unchanged(live):
    messages = [
        {"role": "developer", "content": "Be brief.", "cache_control": {"type": "ephemeral"}},
        {"role": "user", "content": [{"type": "text", "text": "ghp_" + "aB3dE6gH9" * 4}, IMAGE]},
        {"role": "assistant", "content": None, "tool_calls": [CALL], "reasoning_content": "Hm."},
        {"role": "tool", "tool_call_id": "odd.id:0", "content": "word " * 5000},
    ]
    assert fit(live, live.space(), deepcopy(messages), max_tokens=8000).messages == messages


def test_memory_is_added_beside_an_image_and_the_clients_messages_are_not_altered(live):
    space = live.space()
    space.note("Answer in verse.", kind="procedural")
    space.note("My dog is called Biscuit.")
    asked = [{"type": "text", "text": "Is this my dog?"}, IMAGE]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": asked}]
    sent = deepcopy(messages)
    system, user = fit(live, space, sent, max_tokens=8000).messages
    assert system["content"] == "Be brief.\n\nStanding rules:\n- Answer in verse."
    assert "Biscuit" in user["content"][0]["text"]
    assert user["content"][1:] == asked
    assert sent == messages


@pytest.mark.parametrize("max_tokens", [600, 900, 1500])
def test_a_long_history_is_trimmed_with_the_tools_counted(live, max_tokens):
    messages = [
        *chat(101),
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "odd.id:0", "content": "word " * 5000},
    ]
    prompt = fit(live, live.space(), messages, max_tokens=max_tokens, tools=TOOLS)
    assert prompt_cost(prompt.messages) + json_cost(TOOLS) == prompt.tokens.total <= max_tokens
    assert prompt.messages[-3]["content"].endswith(messages[-3]["content"])
    assert prompt.messages[-1]["content"].endswith("of 25000 characters.]")
    assert prompt.dropped == len(messages) - len(prompt.messages) > 0


def test_dropped_turns_are_recalled_and_kept_ones_are_not(live):
    space = live.space()
    messages = [*chat(2), {"role": "user", "content": "My dog is called Biscuit."}, *chat(60)[3:]]
    messages.append({"role": "user", "content": "What is my dog called?"})
    ids = space.say(*messages)
    prompt = fit(live, space, messages, max_tokens=700, session="s", ids=ids)
    quoted = {found.memory.id for found in prompt.quoted}
    assert ids[2] in quoted
    assert quoted <= set(ids[: prompt.dropped])
    assert without_blocks(prompt.messages[-1]["content"]).strip() == "What is my dog called?"
    assert prompt.degraded == ("summary", "summary_no_llm")


def test_the_latest_messages_are_never_dropped_in_silence(live):
    messages = [*chat(1), {"role": "assistant", "tool_calls": [CALL] * 20}]
    with pytest.raises(InvalidError, match="do not fit"):
        fit(live, live.space(), messages, max_tokens=100)
