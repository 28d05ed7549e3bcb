"""What is particular to the Responses API: going on from a stored answer, and its items."""

import openai
import pytest

from tests.chat_api.apis import IMAGE_URL, Responses
from tests.chatting import sessions_of, user
from tests.live import ok
from tests.scripted_llm import Reply

CALL = Reply(calls=(("weather", {"city": "Porto"}),))
both_ways = pytest.mark.parametrize("stream", [False, True])


@pytest.fixture
def api(live, space, llm):
    with Responses(live, space) as api:
        yield api


def after(api, answer, history, stream=False, **fields):
    return api.ask(history, stream, previous_response_id=answer.raw.id, **fields)


def said(request):
    """Each message's text, without what was recalled."""
    contents = (message.get("content") or "" for message in request["messages"])
    return [content.rpartition("</past_context>")[2].strip() for content in contents]


def erase(space, text):
    (turn,) = [memory for memory in space.listed() if memory["text"].startswith(text)]
    space.erase(f"/memories/{turn['id']}", wait=False)


@both_ways
def test_a_previous_response_brings_its_conversation_but_not_its_instructions(
    api, space, llm, stream
):
    answer = api.ask("One.", stream, system="First.")
    for text in ("Go on.", "Go on."):
        previous, answer = answer, after(api, answer, text, stream, system="Later.")
    turns = ["One.", "Noted.", "Go on.", "Noted.", "Go on."]
    assert said(llm.requests[-1]) == ["Later.", *turns]
    assert sessions_of(space) == [[*turns, "Noted."]]
    assert answer.raw.previous_response_id == previous.raw.id


def test_each_branch_sees_only_its_own_turns_and_a_retry_adds_none(api, space, llm):
    llm.script("Start.", "A", "A", "B", "A")
    first = api.ask("One.")
    tries = [after(api, first, "Two.") for _ in range(4)]
    assert sessions_of(space) == [["One.", "Start.", "Two.", "A", "B", "A"]]
    for number, (answer, text) in enumerate(zip(tries, "AABA", strict=True)):
        after(api, answer, f"Next {number}.")
        assert said(llm.requests[-1]) == ["One.", "Start.", "Two.", text, f"Next {number}."]
    after(api, first, "Other.")
    assert said(llm.requests[-1]) == ["One.", "Start.", "Other."]


def test_a_conversation_begun_in_a_used_session_does_not_gain_its_earlier_turns(api, space, llm):
    named = {"extra_headers": {"X-Memory-Session": "s"}}
    api.ask("Earlier.", **named)
    after(api, api.ask("One.", **named), "Two.", **named)
    assert said(llm.requests[-1]) == ["One.", "Noted.", "Two."]
    assert [len(texts) for texts in sessions_of(space)] == [6]


def test_a_branch_in_a_session_of_its_own_goes_on_with_its_trunk(api, llm):
    turns = ["One.", "Noted.", "Two.", "Noted.", "Three.", "Noted."]
    history = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(turns)]
    api.ask([*history, user("Four.")])
    after(api, api.ask([*history[:4], user("Edited.")]), "Next.")
    assert said(llm.requests[-1]) == [*turns[:4], "Edited.", "Noted.", "Next."]


@both_ways
def test_a_loop_by_id_keeps_its_start_with_the_image_and_the_reasoning(api, space, llm, stream):
    space.note("My sister lives in Porto.")
    llm.otherwise = Reply(calls=CALL.calls, reasoning="Look it up.")
    answer = api.ask([api.with_image("Where does my sister live?")], stream, tools=True)
    for degrees in ("21 C", "22 C"):
        space.note(f"My sister lives where it is {degrees}.")
        answer = after(api, answer, api.results(answer, degrees), stream, tools=True)

    first, second, third = (request["messages"] for request in llm.requests)
    assert all(each in str(first) for each in ("lives in Porto", IMAGE_URL))
    assert (second[:1], third[:3]) == (first, second)
    assert second[1]["reasoning_content"] == "Look it up."
    assert [message["role"] for message in third[1:]] == ["assistant", "tool"] * 2


def test_erased_turns_stay_out_and_leave_no_call_without_a_result(api, space, llm):
    llm.script(CALL, "Warm.")
    called = api.ask("My seat is 4471. Is it warm?", tools=True)
    answer = after(api, called, api.results(called, "21 C"))
    erase(space, "My seat")
    erase(space, "21 C")
    after(api, answer, "Sure?")
    assert said(llm.requests[-1]) == ["", "[No result was recorded.]", "Warm.", "Sure?"]
    after(api, called, api.results(called, "21 C"))
    assert "21 C" not in str(sessions_of(space))


@pytest.mark.parametrize("changes", [["erase"], ["correct"], ["correct", "erase"]])
def test_new_words_after_a_repeat_of_erased_ones_are_stored_once(api, space, llm, changes):
    llm.script("Start.", "A", "B", "B")
    first = api.ask("One.")
    sent = [user("My seat is 4471."), user("I am vegan."), user("My gate is B9.")]
    after(api, first, sent)
    (seat,) = [memory["id"] for memory in space.listed() if "4471" in memory["text"]]
    if "correct" in changes:
        ok(space.request("PATCH", f"/memories/{seat}", {"text": "My seat is secret."}))
    if "erase" in changes:
        erase(space, "My seat")
    erase(space, "My gate")
    for _ in range(2):
        after(api, first, [*sent, user("I fly on Monday.")])
    (stored,) = sessions_of(space)
    kept = [] if "erase" in changes else ["My seat is secret."]
    assert stored == ["One.", "Start.", *kept, "I am vegan.", "A", "I fly on Monday.", "B"]


def test_an_erased_answer_is_not_taken_for_the_one_that_it_replaced(api, space, llm):
    llm.script("Start.", "A", "B")
    first = api.ask("One.")
    _, regenerated = (after(api, first, "Two.") for _ in range(2))
    erase(space, "B")
    after(api, regenerated, "Three.")
    assert said(llm.requests[-1]) == ["One.", "Start.", "Two.", "Three."]


def test_going_on_from_an_answer_works_on_postgresql(start, postgres, llm):
    live = start(**llm.settings, database_url=postgres.new_database(), worker=False)
    llm.script(CALL, "Warm.", "Warm.")
    with Responses(live, space := live.space()) as api:
        called = api.ask("Is it warm?", tools=True)
        _, retried = (after(api, called, api.results(called, "21 C")) for _ in range(2))
        ok(space.request("DELETE", f"/memories/{space.listed()[0]['id']}"))
        after(api, retried, "Sure?")
    assert said(llm.requests[-1]) == ["", "21 C", "Warm.", "Sure?"]
    assert sessions_of(space)[0][1:] == ["21 C", "Warm.", "Sure?", "Noted."]


def test_a_response_that_this_space_does_not_hold_is_not_found(api, live, space, llm):
    gone = api.ask("One.")
    space.erase(f"/sessions/{api.headers['X-Memory-Session']}", wait=False)
    unstored = [api.ask("Two.", store=False), api.ask("Three.", model=":no-memory")]
    with Responses(live, live.space()) as other:
        ids = [answer.raw.id for answer in (gone, *unstored, other.ask("Four."))]
    for previous in (*ids, "resp_", "nonsense_\x00_"):
        with pytest.raises(openai.NotFoundError) as caught:
            api.ask("Go on.", previous_response_id=previous)
        assert caught.value.code == "previous_response_not_found"
    assert [answer.raw.store for answer in (gone, *unstored)] == [True, False, False]
    assert sessions_of(space) == [["Two.", "Noted."]]


def test_a_calls_id_shows_another_space_nothing(api, live, llm):
    llm.script(CALL)
    answer = api.ask("Is it warm?", tools=True)
    with Responses(live, live.space()) as other:
        other.ask(api.results(answer, "21 C"))
    assert "Porto" not in str(llm.requests[1])


def test_an_output_for_no_call_is_refused_and_not_stored(api, space):
    output = {"type": "function_call_output", "call_id": "none", "output": "21 C"}
    with pytest.raises(openai.BadRequestError, match="call_id"):
        after(api, api.ask("One."), [output])
    assert sessions_of(space) == [["One.", "Noted."]]


@both_ways
def test_references_to_an_answers_items_stand_for_them(api, space, llm, stream):
    llm.script(
        Reply("Checking.", CALL.calls, reasoning="Look it up."), Reply("Warm.", reasoning="Hm.")
    )
    history = [user("Is it warm?")]
    for follow in (lambda answer: api.results(answer, "21 C"), lambda _: [user("Thanks.")]):
        answer = api.ask(history, stream, tools=True)
        history += [{"type": "item_reference", "id": item.id} for item in answer.turns]
        history += follow(answer)
    api.ask(history, stream, tools=True)

    assert said(llm.requests[-1]) == ["Is it warm?", "Checking.", "21 C", "Warm.", "Thanks."]
    assert llm.requests[1]["messages"][1]["reasoning_content"] == "Look it up."
    assert [len(texts) for texts in sessions_of(space)] == [6]
    erase(space, "Warm.")
    api.ask(history, tools=True)
    assert "Warm." not in llm.prompts[-1]


def test_a_streams_events_are_numbered_and_agree_on_ids(api, llm):
    llm.script(Reply("One two", CALL.calls, reasoning="Hm."))
    events = list(api.client.responses.create(model="any", input="Hi", stream=True))
    whole = events[-1].response
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert (events[0].type, events[0].response.id) == ("response.created", whole.id)
    for event in events[2:-1]:
        item_id = getattr(event, "item_id", None) or event.item.id
        assert item_id == whole.output[event.output_index].id


@both_ways
def test_an_answer_that_was_cut_short_is_incomplete(api, llm, stream):
    llm.script(Reply("One", finish_reason="length"))
    answer = api.client.responses.create(model="any", input="Hi", stream=stream)
    whole = list(answer)[-1].response if stream else answer
    assert (whole.status, whole.incomplete_details.reason) == ("incomplete", "max_output_tokens")


def test_a_search_that_openai_ran_is_not_the_assistants_words(space, llm):
    action = {"type": "search", "query": "Porto"}
    search = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": action}
    history = [user("Warm?"), search, {"role": "assistant", "content": "Yes."}, user("Thanks.")]
    ok(space.request("POST", "/responses", {"input": history}))
    _, caller, result, answer, _ = llm.requests[0]["messages"]
    assert (caller.get("content"), result["role"], answer["content"]) == (None, "tool", "Yes.")
    assert caller["tool_calls"][0]["function"]["name"] == "web_search"


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"input": []}, "input"),
        ({"input": [{"role": "wizard", "content": "Hi"}]}, "input.0.role"),
        ({"input": [{"type": "compaction", "encrypted_content": "x"}]}, "input.0.type"),
        ({"input": [{"type": "item_reference", "id": "msg_elsewhere"}]}, "input.0"),
        ({"input": [{"type": "reasoning", "summary": []}]}, "input"),
        ({"input": [user([{"type": "input_text"}])]}, "input.0.content.0.text"),
        ({"tools": [{"type": "mcp", "server_label": "x"}]}, "tools.0.type"),
        ({"tools": [{"type": "function", "name": "f", "parameters": 1}]}, "input"),
        ({"background": True}, "background"),
        ({"conversation": "conv_1"}, "conversation"),
        ({"model": ":no-memory", "previous_response_id": "resp_1"}, "previous_response_id"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(space, llm, fields, param):
    response = space.request("POST", "/responses", {"input": "Hi", **fields})
    assert (response.status_code, response.json()["error"]["param"]) == (400, param)
    assert (sessions_of(space), llm.requests) == ([], [])
