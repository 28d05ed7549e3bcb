"""What all three APIs must do, with a server behind them that has only chat completions."""

import json
from itertools import pairwise

import pytest

from memory_service.prompt.cost import prompt_cost
from tests.chat_api.apis import APIS, IMAGE_URL, SCHEMA, Completions, Messages, Responses
from tests.chat_api.conftest import BUDGET
from tests.chatting import dialogue, sessions_of, user
from tests.live import eventually, ok
from tests.scripted_llm import KEY, Refusal, Reply, scripted_llm

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
CALL = Reply(calls=(("weather", {"city": "Porto"}),))
both_ways = pytest.mark.parametrize("stream", [False, True])


def chats(llm):
    """The messages of each request that had tools, and so was not for a summary."""
    return [request["messages"] for request in llm.requests if "tools" in request]


@both_ways
def test_a_new_conversation_is_given_what_an_earlier_one_said(api, space, llm, stream):
    llm.script("Hello, Alex.", "In Porto.")
    answer = api.ask("My sister lives in Porto.", stream, system="Be brief.")
    eventually(lambda: space.get()["pending"] == 0)
    api.ask("Where does my sister live?", stream)

    assert (answer.text, answer.usage) == ("Hello, Alex.", (11, 7))
    system = {"role": "system", "content": "Be brief."}
    assert llm.requests[0]["messages"] == [system, user("My sister lives in Porto.")]
    block, question = llm.prompts[1].rsplit("</past_context>", 1)
    assert "My sister lives in Porto." in block
    assert question.strip() == "Where does my sister live?"
    assert sessions_of(space) == [
        ["My sister lives in Porto.", "Hello, Alex."],
        ["Where does my sister live?", "In Porto."],
    ]


@both_ways
def test_a_tool_loop_with_reasoning_passes_through_and_is_stored_once(api, space, llm, stream):
    calls = (("weather", {"city": "Porto"}), ("weather", {"city": "Oslo"}))
    llm.script(Reply("Checking.", calls, reasoning="Two cities."), "Go to Porto.")
    history = [user("Where is it warm?")]
    first = api.ask(history, stream, tools=True)
    history += [*first.turns, *api.results(first, "21 C", "3 C")]
    history += [*api.ask(history, stream, tools=True).turns, user("Thanks.")]
    api.ask(history, stream, tools=True)

    assert [call[1:] for call in first.calls] == list(calls)
    assert first.reasoning == "Two cities."
    assert llm.requests[1]["tools"][0]["function"]["parameters"] == SCHEMA
    _, caller, *results = llm.requests[1]["messages"]
    assert caller["reasoning_content"] == "Two cities."
    assert [(r["tool_call_id"], r["content"]) for r in results] == [
        (call["id"], text) for call, text in zip(caller["tool_calls"], ("21 C", "3 C"), strict=True)
    ]
    asked = 'Checking.\nweather({"city": "Porto"})\nweather({"city": "Oslo"})'
    assert sessions_of(space) == [
        ["Where is it warm?", asked, "21 C", "3 C", "Go to Porto.", "Thanks.", "Noted."]
    ]


def test_each_prompt_of_a_loop_begins_with_the_last_while_memory_changes(api, space, llm):
    space.note("My sister lives in Porto.")
    ok(space.request("PUT", "/scratchpad/plan", {"text": "Look it up."}))
    llm.otherwise = CALL
    history = [user("How is the weather where my sister lives?")]
    for step in range(3):
        answer = api.ask(history, tools=True)
        history += [*answer.turns, *api.results(answer, f"{step} C")]
        space.note(f"My sister lives on floor {step}, where the weather is windy.")
        space.note(f"Rule {step}.", kind="procedural", wait=False)
        ok(space.request("PUT", "/scratchpad/plan", {"text": f"Step {step} is done."}))
    api.ask([*history, *dialogue("", "Fine.")[1:], user("And my sister's floor?")], tools=True)

    *loop, afterwards = chats(llm)
    assert all(said in loop[0][0]["content"] for said in ("lives in Porto", "Look it up."))
    for before, after in pairwise(loop):
        assert after[: len(before)] == before
        assert [message["role"] for message in after[len(before) :]] == ["assistant", "tool"]
    assert all(said in str(afterwards) for said in ("Rule 2.", "Step 2 is done.", "floor 2"))


@pytest.mark.parametrize("api", [Messages], indirect=True)
def test_a_loop_that_overflows_keeps_its_start_and_its_latest_result(api, llm):
    llm.otherwise = lambda request: CALL if "tools" in request else "A summary."
    history = dialogue(*(f"Remark {n} is about nothing, at some length. " * 4 for n in range(40)))
    history.append(user("Find the warmest city."))
    for step in range(7):
        answer = api.ask(history, tools=True)
        history += [*answer.turns, *api.results(answer, f"Report {step}: " + "mild " * 200)]

    start, *later = chats(llm)
    for step, prompt in enumerate(later):
        assert prompt[: len(start)] == start
        assert prompt[-1]["content"] == f"Report {step}: " + "mild " * 200
        assert prompt_cost(prompt) <= BUDGET
    assert "tool_results" in api.headers["X-Memory-Degraded"]


@pytest.mark.parametrize("erased", ["/memories/home", "/scratchpad/plan", "/memories/rule"])
def test_what_is_erased_during_a_loop_leaves_its_prompt(live, space, llm, erased):
    texts = {"home": "My sister lives in Porto.", "plan": "Look it up.", "rule": "Be formal."}
    space.note(texts["home"], id="home")
    space.note(texts["rule"], id="rule", kind="procedural")
    ok(space.request("PUT", "/scratchpad/plan", {"text": texts["plan"]}))
    llm.script(CALL)
    with Completions(live, space) as api:
        history = [user("How is the weather where my sister lives?")]
        answer = api.ask(history, tools=True)
        ok(space.request("DELETE", erased))
        api.ask([*history, *answer.turns, *api.results(answer, "21 C")], tools=True)
    shown = [{name for name, text in texts.items() if text in prompt} for prompt in llm.prompts]
    assert shown == [texts.keys(), texts.keys() - {erased.split("/")[-1]}]


def test_images_and_secrets_reach_the_model_but_no_secret_is_stored(api, live, space, llm):
    api.ask([api.with_image(f"Use {SECRET}")])
    text, image = llm.requests[0]["messages"][0]["content"]
    assert (text["text"], image["image_url"]["url"]) == (f"Use {SECRET}", IMAGE_URL)
    assert sessions_of(space)[0][0].endswith("]\n[image]")
    assert live.files_holding(SECRET) == []


@both_ways
def test_a_refusal_passes_through_whole(api, space, llm, stream):
    llm.script(Reply(refusal="I cannot help with that."))
    assert api.ask("Hi", stream).text == "I cannot help with that."
    assert sessions_of(space) == [["Hi", "I cannot help with that."]]


def test_a_request_sent_twice_is_stored_once(api, space):
    api.ask("Hi")
    api.ask("Hi", stream=True)
    assert sessions_of(space) == [["Hi", "Noted."]]


@both_ways
def test_the_providers_error_has_the_apis_shape(api, space, llm, stream):
    llm.script(Refusal(429, f"Slow down, {KEY}.", retry_after=7))
    with pytest.raises(api.sdk.RateLimitError) as caught:
        api.ask("Hi", stream)
    body = caught.value.response.json()
    assert body["error"]["message"] == "Slow down, [REDACTED]."
    if isinstance(api, Messages):
        assert (body["type"], body["error"]["type"]) == ("error", "rate_limit_error")
    assert (api.headers["Retry-After"], sessions_of(space)) == ("7", [["Hi"]])


def test_the_sdks_own_retry_stores_the_turn_once(api, space, llm):
    llm.script(Refusal(500), "Hello.")
    api.client.max_retries, api.client._calculate_retry_timeout = 1, lambda *_, **__: 0
    assert api.ask("Hi").text == "Hello."
    assert sessions_of(space) == [["Hi", "Hello."]]


def test_a_stream_that_breaks_ends_in_an_error_and_its_half_is_not_stored(api, space, llm):
    llm.script(Reply("One two three four", break_after=2))
    with pytest.raises(api.sdk.APIError, match="LLM"):
        api.ask("Count.", stream=True)
    assert sessions_of(space) == [["Count."]]


def test_a_hang_up_reaches_the_model_and_stores_no_answer(api, space, llm):
    llm.script(Reply("word " * 9, hold_after=3))
    body = {"messages": [user("Talk.")], "input": "Talk.", "max_tokens": 9, "stream": True}
    with space.http.stream("POST", space.path + api.route, json=body) as response:
        assert any("word" in line for line in response.iter_lines())
    assert llm.hung_up.wait(30)
    assert sessions_of(space) == [["Talk."]]


def test_a_request_sets_its_own_budget(api, space, llm):
    long = "a " * BUDGET
    with pytest.raises(api.sdk.BadRequestError, match="MEMORY_CONTEXT_TOKENS"):
        api.ask(long)
    with pytest.raises(api.sdk.BadRequestError, match="X-Memory-Max-Tokens"):
        api.ask("word " * 60, extra_headers={"X-Memory-Max-Tokens": "50"})
    assert (sessions_of(space), llm.requests) == ([], [])
    api.ask(long, extra_headers={"X-Memory-Max-Tokens": str(3 * BUDGET)})
    assert llm.prompts == [long]


@pytest.mark.parametrize("api", [Messages], indirect=True)
def test_a_request_chooses_among_the_owners_models_with_memory_or_without(api, space, llm):
    space.note("Always answer in French.", kind="procedural", wait=False)
    listed = [model.id for model in api.client.models.list()][:4]
    for number, model in enumerate([*listed, "openai/unlisted"]):
        api.ask(f"Question {number}", model=model)
    chosen = [(request["model"], "French" in str(request)) for request in llm.requests]
    usual, second = ("scripted", True), ("second", True)
    assert chosen == [usual, ("scripted", False), second, ("second", False), usual]
    assert [texts[0] for texts in sessions_of(space)] == ["Question 0", "Question 2", "Question 4"]


def test_only_the_fields_that_the_owner_allows_pass_and_the_rest_are_named(api, llm):
    allowed = {"top_k": 3, "chat_template_kwargs": {"enable_thinking": False}}
    with scripted_llm() as other:
        others = {"api_base": other.url, "litellm_metadata": {}, "num_retries": 9, "é\r\n,": 1}
        api.ask("Hi", extra_body=allowed | others | {"unset": None})
    (sent,) = llm.requests
    assert {
        name: sent[name] for name in sent.keys() - {"model", "messages", "max_tokens", "store"}
    } == allowed
    assert (
        api.headers["X-Memory-Dropped"] == "api_base,litellm_metadata,num_retries,%C3%A9%0D%0A%2C"
    )
    assert other.requests == []


def test_a_schema_for_the_answer_is_passed_on(api, llm):
    schema = {"type": "json_schema", "schema": SCHEMA}
    fields = {
        Completions: {
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "a", "schema": SCHEMA},
            }
        },
        Responses: {"text": {"format": {**schema, "name": "a"}}},
        Messages: {"output_config": {"format": schema}},
    }
    llm.script(json.dumps({"city": "Porto"}))
    api.ask("Where?", **fields[type(api)])
    sent = llm.requests[0]["response_format"]["json_schema"]["schema"]
    assert sent["properties"] == SCHEMA["properties"]


@pytest.mark.parametrize("kind", [Completions, Responses])
def test_openais_routes_are_also_under_v1_and_pass_on_store_false(live, space, llm, kind):
    with kind(live, space, path="/v1") as api:
        assert api.ask("Hi", store=False).text == "Noted."
        assert api.client.models.list().data[0].id == "openai/scripted"
    assert llm.requests[0]["store"] is False
    assert sessions_of(space) == [["Hi", "Noted."]]


def test_keys_apply_and_a_read_only_one_recalls_but_stores_nothing(start, llm):
    live = start(**llm.settings, api_key="master-key-of-the-test")
    space = live.space("alex")
    space.note("Alex lives in Porto.")
    key = ok(live.http.post("/v1/keys", json={"spaces": "alex", "read_only": True}))["key"]
    for kind in APIS:
        with kind(live, space, key) as api:
            api.ask("Where does Alex live?")
        with (
            kind(live, live.space("bea"), key) as api,
            pytest.raises(api.sdk.PermissionDeniedError),
        ):
            api.ask("Hi", model=":no-memory")
        with (
            kind(live, space, "wrong") as api,
            pytest.raises(api.sdk.AuthenticationError) as caught,
        ):
            api.client.models.list()
        body = caught.value.response.json()
        assert (body["error"]["type"], "type" in body) == ("authentication_error", kind is Messages)
    assert ["Porto" in prompt for prompt in llm.prompts] == [True] * 3
    assert sessions_of(space) == []
