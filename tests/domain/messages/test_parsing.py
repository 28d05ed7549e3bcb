import json
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_service.domain.errors import InvalidError
from memory_service.domain.messages import message_id, parse_message
from tests.domain.messages.conversations import HOSTED, LOOPS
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


@pytest.mark.parametrize(
    ("message", "field"),
    [
        ({"role": "user", "body": "Hi"}, "body"),
        ({"role": "user", "utterance": "Hi"}, "utterance"),
        ({"role": "user", "content": None, "message": {"said": "Hi"}}, "message"),
        ({"role": "user", "content": "", "utterance": "Hello there"}, "utterance"),
        ({"role": "tool", "tool_call_id": "c1", "output": "42"}, "output"),
        ({"role": "model", "parts": [{"words": "Hi"}]}, "parts.0.words"),
        ({"role": "model", "parts": "Hi"}, "parts"),
        ({"type": "human", "data": {"said": "Hi"}}, "data.said"),
        ({"type": "letter", "content": "Hi"}, "role"),
        ({"content": "Hi"}, "role"),
    ],
)
def test_a_message_whose_words_are_not_found_is_refused(message, field):
    with pytest.raises(InvalidError) as refusal:
        parse_message(message, session="s")
    assert refusal.value.field == f"message.{field}"


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "Hi"},
        {"parts": ["Hi"]},
        {"content": [{"type": "markdown", "text": "Hi"}]},
        {"content": "Hi", "parts": ["wheel", "axle"]},
    ],
)
def test_words_are_found_in_other_usual_places(fields):
    assert parse("user", **fields).text == "Hi"


def test_an_answer_that_really_is_empty_is_taken():
    about = {"finish_reason": "length", "model": "gpt-5", "reasoning_content": "Let me see"}
    assert parse("assistant", "", **about).text == ""


@pytest.mark.parametrize(
    ("role", "content", "text"),
    [
        ("assistant", " <think>a\nb</think>\n\nYes. <think>c</think>", "Yes. <think>c</think>"),
        ("assistant", "<think> is a tag.", "<think> is a tag."),
        ("user", "<think>a</think> means what?", "<think>a</think> means what?"),
    ],
)
def test_only_an_assistants_leading_think_block_is_reasoning(role, content, text):
    assert parse(role, content).text == text


def test_files_are_told_apart_by_their_bytes_and_not_by_their_options():
    def shown(url, **options):
        return [{"type": "image_url", "image_url": {"url": url, **options}}]

    cat, dog = (parse("user", shown(url)).attachments for url in ("cat.png", "dog.png"))
    assert cat != dog
    assert cat == parse("user", shown("cat.png", detail="auto")).attachments
    assert cat == parse("tool", shown("cat.png"), tool_call_id="c1").attachments


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"role": "user", "id": "m1"}, "m1"),
        ({"type": "human", "data": {"content": "Hi", "id": "m1"}}, "m1"),
        ({"lc": 1, "id": ["langchain", "HumanMessage"], "kwargs": {"content": "Hi"}}, None),
        ({"type": "function_call", "id": "__fake_id__"}, None),
        ({"type": "reasoning", "id": "a/" * 200}, None),
        ({"type": "item_reference", "id": "msg_1"}, None),
    ],
)
def test_only_a_messages_own_id_is_taken(message, expected):
    assert message_id(message) == expected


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


def places(value):
    """Every list or object inside a value, with each of its keys."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("wrong", [None, 5, "text", [[]], {"type": []}], ids=repr)
def test_a_wrong_value_anywhere_in_a_frameworks_message_is_read_or_refused(wrong):
    outcomes = set()
    for message in deepcopy([m for each in (*LOOPS.values(), *HOSTED.values()) for m in each]):
        for holder, key in places(message):
            right, holder[key] = holder[key], wrong
            try:
                outcomes.add(type(parse_message(message, session="s").text))
                message_id(message)
            except InvalidError as refusal:
                outcomes.add(refusal.field.partition(".")[0])
            holder[key] = right
    assert outcomes == {str, "message"}


@needs_data
def test_real_traces_keep_every_tool_result():
    files = [*DATA.glob("formats/openai/*.jsonl"), *DATA.glob("formats/anthropic/*.jsonl")]
    runs = [json.loads(line)["messages"] for f in files for line in f.read_text().splitlines()]
    parts = [p for run in runs for m in run for p in parse_message(m, session="s").parts]
    results = [part.call_id for part in parts if part.type == "tool_result"]
    written = json.dumps(runs)
    assert len(results) == written.count('"role": "tool"') + written.count('tool_result"') > 20
    assert all(results)
