"""Every API in front of providers that have protocols of their own."""

import json

import pytest
from anthropic.types import Message

from tests.chat_api.apis import APIS, Responses
from tests.chat_api.conftest import CLAUDE, GEMINI, OLLAMA
from tests.chatting import sessions_of, user
from tests.live import ok
from tests.scripted_llm import KEY, Raw, events

SIGNATURE = "Eq1Zx9" * 2000  # counted as words, it would fill the budget several times
THINKING = {"type": "thinking", "thinking": "Look it up.", "signature": SIGNATURE}
USE = {"type": "tool_use", "id": "toolu_1", "name": "weather", "input": {"city": "Porto"}}
both_ways = pytest.mark.parametrize("stream", [False, True])


def claude(*blocks):
    """An answer of Anthropic's, as the SDK's types have it."""
    ending = "tool_use" if USE in blocks else "end_turn"
    usage = {"input_tokens": 11, "output_tokens": 7}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "c", "usage": usage}

    def stream():
        yield {"type": "message_start", "message": {**message, "content": []}}
        for index, block in enumerate(blocks):
            deltas = [
                {"type": f"{n}_delta", n: block[n]}
                for n in ("text", "thinking", "signature")
                if n in block
            ]
            empty = {name: "" for name in ("text", "thinking", "signature") if name in block}
            if "input" in block:
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
                empty = {"input": {}}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": {"stop_reason": ending}, "usage": usage}
        yield {"type": "message_stop"}

    whole = Message(**message, content=list(blocks), stop_reason=ending).model_dump_json(
        exclude_none=True
    )
    return lambda request: events(*stream(), named=True) if request.get("stream") else Raw(whole)


def gemini(part):
    content = {"role": "model", "parts": [part]}
    usage = {"promptTokenCount": 11, "candidatesTokenCount": 7, "totalTokenCount": 18}
    return {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


def run_loop(api, stream, model):
    history = [user("How is the weather where my sister lives?")]
    answer = api.ask(history, stream, tools=True, model=model)
    history += [*answer.turns, *api.results(answer, "21 C")]
    return api.ask(history, stream, tools=True, model=model)


def test_claude_gets_its_signed_thinking_back_after_the_same_start(api, space, llm):
    space.note("My sister lives in Porto.")
    llm.script(claude(THINKING, USE), claude({"type": "text", "text": "Warm."}))
    assert run_loop(api, False, CLAUDE).text == "Warm."

    (start,), (request, caller, results) = (each["messages"] for each in llm.requests)
    assert "lives in Porto" in str(start)
    assert (request, caller["content"]) == (start, [THINKING, USE])
    assert [block["type"] for block in results["content"]] == ["tool_result"]
    assert "X-Memory-Degraded" not in api.headers
    assert (llm.headers[0]["x-api-key"], KEY in str(llm.headers)) == ("key-of-ANTHROPIC", False)
    assert "store" not in llm.requests[0]


@pytest.mark.parametrize(
    "api", APIS[1:], indirect=True
)  # OpenAI's SDK cannot join LiteLLM's blocks
def test_a_stream_carries_claudes_signature(api, llm):
    llm.script(claude(THINKING, USE), claude({"type": "text", "text": "Warm."}))
    assert run_loop(api, True, CLAUDE).text == "Warm."
    assert llm.requests[1]["messages"][1]["content"] == [THINKING, USE]


@both_ways
def test_claudes_signed_thinking_is_kept_for_a_loop_by_id(live, space, llm, stream):
    llm.script(claude(THINKING, USE), claude({"type": "text", "text": "Warm."}))
    with Responses(live, space) as api:
        answer = api.ask("Is it warm?", stream, tools=True, model=CLAUDE)
        results = api.results(answer, "21 C")
        api.ask(results, stream, tools=True, model=CLAUDE, previous_response_id=answer.raw.id)
    assert llm.requests[1]["messages"][1]["content"] == [THINKING, USE]
    assert "Look it up." not in str(sessions_of(space))


@both_ways
def test_gemini_gets_its_signature_back(api, llm, stream):
    call = {"functionCall": {"name": "weather", "args": {}}, "thoughtSignature": SIGNATURE}
    for answer in (gemini(call), gemini({"text": "Warm."})):
        llm.script(events(answer) if stream else Raw(json.dumps(answer)))
    assert run_loop(api, stream, GEMINI).text == "Warm."
    _, caller, _ = llm.requests[1]["contents"]
    assert caller["parts"][-1]["thoughtSignature"] == SIGNATURE
    assert "X-Memory-Degraded" not in api.headers


@both_ways
@pytest.mark.parametrize(
    ("model", "status", "body"),
    [
        (CLAUDE, 529, {"type": "error", "error": {"type": "overloaded_error", "message": "Wait."}}),
        (GEMINI, 429, {"error": {"code": 429, "message": "Wait.", "status": "RESOURCE_EXHAUSTED"}}),
        (OLLAMA, 503, {"error": "Wait."}),
    ],
)
def test_status_message_and_retry_after_reach_the_caller(api, llm, stream, model, status, body):
    llm.otherwise = Raw(json.dumps(body), status, retry_after=7)
    with pytest.raises(api.sdk.APIStatusError) as caught:
        api.ask("Hi", stream, model=model)
    response = caught.value.response
    assert (response.status_code, response.headers["Retry-After"]) == (status, "7")
    assert response.json()["error"]["message"] == "Wait."


@pytest.mark.parametrize("model", ["any", CLAUDE])
def test_an_error_in_the_middle_of_a_stream_keeps_its_message(api, llm, model):
    start = {
        "type": "content_block_delta",
        "index": 0,
        "delta": {"type": "text_delta", "text": "A"},
    }
    start |= {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "A"}}]}
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Wait a bit."}}
    llm.script(events(start, error, named=model == CLAUDE))
    with pytest.raises(api.sdk.APIError, match="Wait a bit"):
        api.ask("Hi", stream=True, model=model)
    assert api.responses[-1].status_code == 200


def test_ollama_is_asked_for_room_and_a_field_that_it_lacks_is_named(space, llm):
    llm.otherwise = Raw(
        json.dumps({"message": {"role": "assistant", "content": "Hi."}, "done": True})
    )
    body = {"model": OLLAMA, "messages": [user("Hi")], "logit_bias": {"1": 1}}
    response = space.request(
        "POST", "/chat/completions", body, headers={"X-Memory-Max-Tokens": "30000"}
    )
    ok(response)
    (sent,) = [request for request in llm.requests if "messages" in request]
    assert (sent["options"]["num_ctx"], response.headers["X-Memory-Dropped"]) == (
        65_536,
        "logit_bias",
    )
