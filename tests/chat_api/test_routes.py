"""What is particular to Chat Completions, or does not depend on the API."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import openai
import pytest

from memory_service.domain.errors import UnavailableError
from memory_service.prompt.cost import json_cost, prompt_cost
from memory_service.service.chat.exchanges import Chat
from tests.chat_api.conftest import BUDGET
from tests.chatting import assistant, dialogue, run_example, sdk, sessions_of, user
from tests.live import eventually, ok
from tests.scripted_llm import (
    KEY,
    STALL,
    TOO_LONG,
    USAGE,
    Raw,
    Refusal,
    Reply,
    events,
    prompt_of,
    scripted_llm,
)

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def client(live, space, llm):
    with sdk(live, space) as client:
        yield client


def ask(client, messages, stream=False, **fields):
    """The answer, put together by the SDK."""
    fields = {"model": "any", "messages": messages, **fields}
    if not stream:
        return client.chat.completions.create(**fields).choices[0].message
    with client.chat.completions.stream(**fields) as events:
        return events.get_final_completion().choices[0].message


def test_the_manuals_example_runs(live, llm, capsys):
    def greet(_):
        eventually(lambda: live.space("alex").get()["pending"] == 0)
        return "Hello."

    llm.script(greet, lambda request: str("Porto" in prompt_of(request)))
    run_example("chat-endpoint.md", live)
    assert "True" in capsys.readouterr().out.splitlines()


def test_the_reviewer_reads_an_exchange(client, space, llm):
    ok(space.request("PATCH", "", {"reviewer": True}))
    llm.script("Lovely.", json.dumps({"notes": [{"key": "home", "text": "Lives in Porto."}]}))
    ask(client, [user("I moved to Porto.")])
    (note,) = eventually(lambda: space.listed(kinds="semantic"))
    assert note["text"] == "Lives in Porto."
    assert all(said in llm.prompts[1] for said in ("I moved to Porto.", "Lovely."))


def test_usage_passes_through(client):
    fields = {"model": "any", "messages": [user("Hi")]}
    whole = client.chat.completions.create(**fields)
    *_, last = client.chat.completions.create(
        **fields, stream=True, stream_options={"include_usage": True}
    )
    assert whole.usage.model_dump(include=set(USAGE)) == USAGE
    assert last.usage.model_dump(include=set(USAGE)) == USAGE


def test_images_and_secrets_reach_the_model_but_not_the_store(live, client, space, llm):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}}
    history = [user([{"type": "text", "text": f"Use {SECRET}"}, image])]
    llm.script(f"Using {SECRET}")
    history += [ask(client, history), user("Thanks.")]
    ask(client, history)

    assert llm.requests[0]["messages"] == history[:1]
    assert history[1].content == f"Using {SECRET}"
    [[first, second, *rest]] = sessions_of(space)
    assert (first.count("[REDACTED"), second.count("[REDACTED")) == (1, 1)
    assert first.endswith("[image]")
    assert rest == ["Thanks.", "Noted."]
    assert live.files_holding(SECRET) == []


def test_a_long_history_is_trimmed_with_tools_counted_and_its_start_recalled(client, space, llm):
    filler = [f"Remark {n} is about the weather, at some length. " * 4 for n in range(60)]
    history = dialogue("Hello.", "Hi.", "My locker code is 4471.", "Fine.", *filler)
    tools = [{"type": "function", "function": {"name": "f", "description": "word " * 500}}]
    ask(client, [*history, user("Go on.")], tools=tools)
    eventually(lambda: space.get()["pending"] == 0)
    llm.requests.clear()
    history += [user("Go on."), assistant("Noted."), user("What is my locker code?")]
    ask(client, history, tools=tools)

    [sent] = [request["messages"] for request in llm.requests if "tools" in request]
    assert prompt_cost(sent) + json_cost(tools) <= BUDGET < prompt_cost(history)
    assert "4471" in sent[-1]["content"]
    assert [len(texts) for texts in sessions_of(space)] == [len(history) + 1]


@both_ways
def test_the_session_can_be_named_and_is_reported(space, llm, stream):
    def session_of(**headers):
        body = {"messages": [user(f"Hi {len(llm.requests)}")], "stream": stream}
        response = space.request("POST", "/chat/completions", body, headers=headers)
        assert not stream or response.text.endswith("data: [DONE]\n\n")
        return response.headers["X-Memory-Session"]

    reported = [session_of(), session_of(**{"X-Memory-Session": "旅行".encode()})]
    assert reported == [session["id"] for session in space.listed("/sessions")]
    assert reported[1] == "旅行"


def test_a_caller_cannot_choose_the_model_its_address_its_key_or_its_headers(client, llm):
    with scripted_llm() as other:
        smuggled = {
            **dict.fromkeys(("api_base", "base_url"), other.url),
            **dict.fromkeys(("headers", "extra_headers"), {"X-Smuggled": "1"}),  # noqa: RUF024
            "api_key": "mine",
            "custom_llm_provider": "hosted_vllm",
            "mock_response": "Mocked.",
            "extra_body": {"model": "other"},
            "metadata": {"a": "b"},
        }
        answer = ask(
            client,
            [user("Hi")],
            model="hosted_vllm/other",
            temperature=0,
            extra_body=smuggled,
            extra_headers={"X-Smuggled": "1"},
        )
        gateway = {"type": "mcp", "server_url": f"{other.url}/mcp/x"}
        with pytest.raises(openai.BadRequestError, match=r"tools\.0\.type"):
            ask(client, [user("Hi")], tools=[gateway])

    assert (answer.content, other.requests) == ("Noted.", [])
    assert llm.requests == [{"model": "scripted", "messages": [user("Hi")], "temperature": 0}]
    assert llm.headers[0]["authorization"] == f"Bearer {KEY}"
    assert "x-smuggled" not in llm.headers[0]


@both_ways
@pytest.mark.parametrize(
    "refusal",
    [
        TOO_LONG,
        Refusal(401, f"Bad key {KEY}", "invalid_api_key"),
        Refusal(429, "Slow down.", "rate_limit_exceeded", retry_after=7),
        Refusal(500, "Broken."),
        Refusal(503, "Busy."),
    ],
    ids=lambda refusal: str(refusal.status),
)
def test_an_upstream_error_keeps_its_status_and_shape(client, space, llm, refusal, stream):
    llm.script(refusal)
    with pytest.raises(openai.APIStatusError) as caught:
        ask(client, [user("Hi")], stream)

    message = refusal.message.replace(KEY, "[REDACTED]")
    body = {"message": message, "type": "scripted_error", "param": None, "code": refusal.code}
    assert (caught.value.status_code, caught.value.body) == (refusal.status, body)
    assert caught.value.response.headers.get("retry-after") == (refusal.retry_after and "7")
    assert sessions_of(space) == [["Hi"]]


@both_ways
def test_an_upstream_that_sends_no_completion_is_an_error(client, space, llm, stream):
    llm.script(Raw("<html>Welcome</html>", content_type="text/html"))
    with pytest.raises(openai.InternalServerError):
        ask(client, [user("Hi")], stream)
    assert sessions_of(space) == [["Hi"]]


def chunk(index, finish_reason=None, **delta):
    choices = [{"index": index, "delta": delta, "finish_reason": finish_reason}]
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "choices": choices}


@pytest.mark.parametrize("usage", [False, True])
@pytest.mark.parametrize("order", ["000111", "010101", "011100", "101001"])
def test_each_choice_of_a_stream_arrives_whole_and_the_first_is_stored(
    client, space, llm, order, usage
):
    choices = [
        iter([chunk(n, role="assistant", content=word), chunk(n, content="!"), chunk(n, ending)])
        for n, (word, ending) in enumerate([("Heads", "stop"), ("Tails", "length")])
    ]
    llm.script(events(*(next(choices[int(n)]) for n in order)))
    fields = {"n": 2, "stream": True, "stream_options": {"include_usage": usage}}
    heard = ["", ""]
    for each in client.chat.completions.create(model="any", messages=[user("Toss.")], **fields):
        for choice in each.choices:
            heard[choice.index] += (choice.delta.content or "") + (choice.finish_reason or "")
    assert heard == ["Heads!stop", "Tails!length"]
    assert sessions_of(space) == [["Toss.", "Heads!"]]


@pytest.mark.parametrize(
    "deltas",
    [
        [
            {"function_call": {"name": "run", "arguments": "l"}},
            {"function_call": {"arguments": "s"}},
        ],
        [
            {
                "tool_calls": [
                    {
                        "index": 0,
                        "id": "c",
                        "type": "custom",
                        "custom": {"name": "run", "input": "l"},
                    }
                ]
            },
            {"tool_calls": [{"index": 0, "custom": {"input": "s"}}]},
        ],
    ],
)
def test_a_streamed_call_of_another_kind_is_stored(space, llm, deltas):
    llm.script(events(*(chunk(0, **delta) for delta in deltas), chunk(0, "tool_calls")))
    space.request("POST", "/chat/completions", {"messages": [user("Go.")], "stream": True})
    assert sessions_of(space) == [["Go.", "run(ls)"]]


def test_a_model_may_stream_an_empty_answer(client, llm):
    llm.script(Reply(""))
    chunks = client.chat.completions.create(model="any", messages=[user("Hi")], stream=True)
    assert [chunk.choices[0].finish_reason for chunk in chunks][-1] == "stop"


def test_after_a_hang_up_only_what_the_client_kept_is_stored(client, space, llm):
    llm.script(Reply("word " * 9, hold_after=3))
    fields = {"model": "any", "messages": [user("Talk.")], "stream": True}
    with client.chat.completions.create(**fields) as chunks:
        heard = next(chunks).choices[0].delta.content  # while the model is still held
    assert sessions_of(space) == [["Talk."]]
    assert llm.hung_up.wait(30)

    ask(client, dialogue("Talk.", heard, "Enough."))
    assert sessions_of(space) == [["Talk.", "word", "Enough.", "Noted."]]


@both_ways
def test_an_answer_that_nobody_waited_for_is_not_stored(live, client, space, llm, stream):
    llm.script(STALL)
    body = json.dumps({"messages": [user("Hi")], "stream": stream})
    with closing(HTTPConnection(live.url.removeprefix("http://"))) as caller:
        headers = {"Content-Type": "application/json"}
        caller.request("POST", f"{space.path}/chat/completions", body, headers)
        eventually(lambda: llm.requests, seconds=180)  # the first call imports LiteLLM
    assert llm.hung_up.wait(30)
    ask(client, [user("Hi")], stream)
    assert sessions_of(space) == [["Hi", "Noted."]]


def test_an_answer_that_cannot_be_stored_is_passed_on_and_reported(space, llm, monkeypatch):
    def down(*_):
        raise UnavailableError("The database is unavailable.")

    monkeypatch.setattr(Chat, "finish", down)
    response = space.request("POST", "/chat/completions", {"messages": [user("Hi")]})
    assert ok(response)["choices"][0]["message"]["content"] == "Noted."
    assert response.headers["X-Memory-Degraded"] == "answer_not_stored"


def test_a_slow_model_holds_up_no_other_request(client, space, llm):
    llm.script(*[lambda request: llm.release.wait(120) and "Done."] * 45)
    with ThreadPoolExecutor(45) as pool:  # more than the server has threads
        answers = [pool.submit(ask, client, [user(f"Task {n}")]) for n in range(45)]
        eventually(lambda: len(llm.requests) == 45)
        assert space.get()["memories"] == 45
        llm.release.set()
    assert {answer.result().content for answer in answers} == {"Done."}
    assert sorted(sessions_of(space)) == sorted([f"Task {n}", "Done."] for n in range(45))


def test_half_an_emoji_is_handled_in_both_directions(space, llm):
    llm.script("Fine \ud83d")
    raw = json.dumps({"messages": [user("ok \ud83d\x00")]})
    headers = {"Content-Type": "application/json"}
    ok(space.request("POST", "/chat/completions", content=raw, headers=headers))
    assert sessions_of(space) == [["ok \ufffd\ufffd", "Fine \ufffd"]]


@pytest.mark.parametrize(
    ("body", "headers", "status", "param"),
    [
        ({}, {}, 400, "messages"),
        ({"messages": []}, {}, 400, "messages"),
        ({"messages": [{"role": "wizard"}]}, {}, 400, "messages.0.role"),
        ({"messages": [user([{"text": "Hi"}])]}, {}, 400, "messages.0.content.0"),
        ({"messages": [assistant(None, tool_calls=[1])]}, {}, 400, "messages.0.tool_calls.0"),
        ({"messages": [user("Hi")], "n": 128}, {}, 400, "n"),
        ({"messages": [user("Hi")]}, {"X-Memory-Max-Tokens": "0"}, 400, "X-Memory-Max-Tokens"),
        ({"messages": [user("Hi")], "temperature": "hot"}, {}, 400, "temperature"),
        ({"messages": [user("Hi")]}, {"X-Memory-Session": ".."}, 400, "X-Memory-Session"),
        ({"messages": [user("Hi")]}, {"X-Memory-Session": ""}, 400, "X-Memory-Session"),
        ({"messages": [user("Hi")]}, {"X-Memory-Session": b"\xff"}, 400, "X-Memory-Session"),
        ({"messages": [user("Hi")] * 1001}, {}, 413, "messages"),
        ({"messages": [user("x" * 500_000)]}, {}, 413, "body"),
        ({"messages": [user("Hi")]}, {"Origin": "https://example.com"}, 403, "Origin"),
    ],
)
def test_a_bad_request_gets_openais_error(space, llm, body, headers, status, param):
    response = space.request("POST", "/chat/completions", body, headers=headers)
    error = response.json()["error"]
    assert (response.status_code, error["param"]) == (status, param)
    assert set(error) == {"message", "type", "param", "code"}
    assert (sessions_of(space), llm.requests) == ([], [])


def test_a_silent_model_times_out(start, llm):
    live = start(**llm.settings, worker=False, llm_timeout=0.2)
    llm.script(STALL)
    with sdk(live, live.space()) as client, pytest.raises(openai.InternalServerError) as caught:
        ask(client, [user("Hello?")])
    assert (caught.value.status_code, "MEMORY_LLM_TIMEOUT" in caught.value.message) == (504, True)


def test_without_a_model_the_error_names_the_setting(start):
    live = start(worker=False)
    space = live.space()
    with sdk(live, space) as client, pytest.raises(openai.NotFoundError, match="MEMORY_LLM_MODEL"):
        ask(client, [user("Hi")])
    assert sessions_of(space) == []
