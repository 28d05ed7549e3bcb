import json
from typing import get_args, get_type_hints

import pytest
from openai.types.responses import ResponseInputItemParam

from memory_service.domain.messages import parse_message
from tests.domain.messages.conversations import (
    ANSWER,
    ARGUMENTS,
    ASKED,
    HOSTED,
    LOOKING,
    LOOPS,
    RAIN,
)


def pieces(*messages):
    """Each thing that was said or done, as who or what it was, its text and its part."""
    for draft in (parse_message(message, session="s") for message in messages):
        if draft.text and not draft.parts:
            yield draft.role, draft.text, None
        for part in draft.parts:
            yield draft.role if part.type == "text" else part.type, part.span.of(draft.text), part


@pytest.mark.parametrize("framework", LOOPS)
def test_a_tool_loop_reads_alike_from_every_framework(framework):
    asked, looking, call, result, answer = pieces(*LOOPS[framework])
    assert asked[:2] == ("user", f"{ASKED}\n[image]")
    assert (looking[:2], answer[:2]) == (("assistant", LOOKING), ("assistant", ANSWER))
    assert (call[0], json.loads(call[1]), call[2].tool) == ("tool_call", ARGUMENTS, "weather")
    assert result[:2] in (("tool_result", RAIN), ("tool_result", json.dumps({"output": RAIN})))
    assert result[2].call_id == call[2].call_id == "c1" or result[2].tool == "weather"
    assert len(parse_message(LOOPS[framework][0], session="s").attachments) == 1


@pytest.mark.parametrize("framework", HOSTED)
def test_a_providers_own_tool_is_kept_apart_from_what_was_said(framework):
    call, result, answer = pieces(*HOSTED[framework])
    assert (call[0], result[0], answer[:2]) == ("tool_call", "tool_result", ("assistant", ANSWER))
    assert "6 * 7" in call[1]
    assert "Found 42" in result[1]
    assert "c2lnbmVk" not in result[1]
    assert call[2].call_id == result[2].call_id


def test_every_type_of_item_in_openais_sdk_is_taken():
    hints = [get_type_hints(item) for item in get_args(ResponseInputItemParam)]
    kinds = {get_args(each["type"])[0] for each in hints if "role" not in each}
    kinds = {kind if isinstance(kind, str) else get_args(kind)[0] for kind in kinds}
    assert len(kinds) > 20
    for kind in kinds:
        draft = parse_message({"type": kind, "call_id": "c1", "name": "f"}, session="s")
        assert (draft.role == "tool") == kind.endswith("_output"), kind
        assert [part.call_id for part in draft.parts] in ([], ["c1"])


FAILURES = [
    {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"error": "No"}}}]},
    {"type": "tool", "tool_call_id": "c1", "content": "No", "status": "error"},
    {"type": "mcp_call", "id": "c1", "name": "f", "arguments": "{}", "error": "No"},
    {
        "role": "assistant",
        "parts": [{"type": "tool-f", "state": "output-error", "errorText": "No"}],
    },
    {
        "role": "tool",
        "content": [{"type": "tool-result", "output": {"type": "error-text", "value": "No"}}],
    },
]


@pytest.mark.parametrize("message", FAILURES)
def test_a_tools_failure_is_marked(message):
    *_, (kind, text, part) = pieces(message)
    assert (kind, "No" in text, part.is_error) == ("tool_result", True, True)


@pytest.mark.parametrize(
    "item",
    [
        {"type": "image_generation_call", "id": "i", "result": "QUJD"},
        {
            "type": "computer_call_output",
            "call_id": "c",
            "output": {"type": "computer_screenshot", "image_url": "data:image/png;base64,QUJD"},
        },
    ],
)
def test_an_image_from_a_tool_is_not_stored_as_text(item):
    draft = parse_message(item, session="s")
    assert (draft.parts[-1].span.of(draft.text), len(draft.attachments)) == ("[image]", 1)
    assert "QUJD" not in draft.text


def test_version_4_of_the_ai_sdk_is_read_from_its_parts():
    ran = {"state": "result", "toolCallId": "c1", "toolName": "f", "args": {}, "result": 42}
    parts = [{"type": "tool-invocation", "toolInvocation": ran}, {"type": "text", "text": "Done."}]
    found = pieces({"role": "assistant", "content": "Done.", "parts": parts})
    assert [text for _, text, _ in found] == ["{}", "42", "Done."]
