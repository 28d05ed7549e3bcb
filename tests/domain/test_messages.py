import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.domain.errors import InvalidError
from memory_service.domain.messages import parse_message, parts_after_edit
from tests.shared_data import DATA, needs_data

CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"at": 1}'}}
USE = {"type": "tool_use", "id": "c1", "name": "weather", "input": {"at": 1}}


def parse(role, content=None, **fields):
    return parse_message({"role": role, "content": content, **fields}, session="s")


def test_both_providers_tool_calls_read_alike():
    openai = parse("assistant", "Looking.", tool_calls=[CALL])
    assert openai == parse("assistant", [{"type": "text", "text": "Looking."}, USE])
    assert openai.text == 'Looking.\nweather({"at": 1})'
    assert openai.parts[1].span.of(openai.text) == '{"at": 1}'


def test_both_providers_tool_results_read_alike_and_are_the_tools_words():
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "Rain"}
    assert parse("user", [result]) == parse("tool", "Rain", tool_call_id="c1")
    assert parse("user", [result, {"type": "text", "text": "Thanks"}]).role == "user"


def test_media_leave_a_placeholder_and_reasoning_nothing():
    content = [
        {"type": "thinking", "thinking": "private"},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "input_audio", "input_audio": {"data": "AAAA"}},
        {"type": "document", "source": {"type": "base64", "data": "AAAA"}},
        {"type": "document", "source": {"type": "text", "data": "A lease."}},
    ]
    assert parse("user", content).text == "[image]\n[audio]\n[document]\nA lease."


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"content": 5}, "message.content"),
        ({"content": [{"text": "no type"}]}, "message.content.0"),
        ({"content": [{"type": "text", "text": 5}]}, "message.content.0.text"),
        ({"tool_calls": [{"function": {"arguments": "{}"}}]}, "message.tool_calls.0.function.name"),
    ],
)
def test_a_malformed_message_names_its_field(fields, field):
    with pytest.raises(InvalidError) as refusal:
        parse("assistant", **fields)
    assert refusal.value.field == field


def test_an_edit_keeps_the_call_but_none_of_its_arguments():
    _, call = parts_after_edit(parse("assistant", tool_calls=[CALL]).parts, "Gone.")
    assert (call.call_id, call.span.of("Gone.")) == ("c1", "")


WORDS = ["type", "text", "content", "tool_use", "tool_result", "name", "function", "document"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner),
    max_leaves=12,
)


@given(st.sampled_from(["user", "assistant", "tool"]), ANY_JSON, ANY_JSON)
def test_any_json_is_read_with_ordered_parts_or_refused(role, content, calls):
    try:
        draft = parse(role, content, tool_calls=calls)
    except InvalidError:
        return
    edges = [0, *(edge for part in draft.parts for edge in part.span), len(draft.text)]
    assert edges == sorted(edges)


@needs_data
def test_real_traces_keep_every_tool_result():
    files = [*DATA.glob("formats/openai/*.jsonl"), *DATA.glob("formats/anthropic/*.jsonl")]
    runs = [json.loads(line)["messages"] for f in files for line in f.read_text().splitlines()]
    parts = [p for run in runs for m in run for p in parse_message(m, session="s").parts]
    results = [part.call_id for part in parts if part.type == "tool_result"]
    written = json.dumps(runs)
    assert len(results) == written.count('"role": "tool"') + written.count('"tool_result"') > 20
    assert all(results)
