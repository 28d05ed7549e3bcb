"""What is particular to the Messages API."""

import pytest

from tests.chat_api.apis import Messages
from tests.chatting import assistant, sessions_of, user
from tests.live import ok
from tests.scripted_llm import Reply


def post(space, **fields):
    body = {"max_tokens": 2000, "messages": [user("Hi")], **fields}
    return space.request("POST", "/v1/messages", body)


def test_anthropics_options_become_openais(space, llm):
    llm.script(Reply("One", finish_reason="length"))
    choice = {"type": "any", "disable_parallel_tool_use": True}
    answer = ok(post(space, stop_sequences=["END"], tools=[Messages.tool], tool_choice=choice))
    sent = {
        "max_tokens": 2000,
        "stop": ["END"],
        "tool_choice": "required",
        "parallel_tool_calls": False,
    }
    assert sent.items() <= llm.requests[0].items()
    assert answer["stop_reason"] == "max_tokens"


@pytest.mark.parametrize("stream", [False, True])
def test_unsigned_reasoning_has_a_placeholder_that_no_provider_sees(live, space, llm, stream):
    llm.script(Reply("Hello.", reasoning="Hm."))
    with Messages(live, space) as api:
        answer = api.ask("Hi", stream)
        api.ask([user("Hi"), *answer.turns, user("Bye")])
    assert answer.raw.content[0].signature == "unsigned"
    assert llm.requests[1]["messages"][1] == assistant("Hello.", reasoning_content="Hm.")


def test_a_search_that_anthropic_ran_is_kept_apart_from_what_was_said(space, llm):
    page = {
        "type": "web_search_result",
        "title": "Sunny",
        "url": "u",
        "encrypted_content": "E" * 9000,
    }
    blocks = [
        {
            "type": "server_tool_use",
            "id": "srvtoolu_1",
            "name": "web_search",
            "input": {"query": "q"},
        },
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [page]},
        {"type": "text", "text": "Yes."},
    ]
    ok(post(space, messages=[user("Warm?"), assistant(blocks), user("Thanks.")]))
    roles = ["user", "assistant", "tool", "assistant", "user"]
    sent = llm.requests[0]["messages"]
    assert [message["role"] for message in sent] == roles
    assert ("Sunny" in sent[2]["content"], sent[3]["content"]) == (True, "Yes.")
    assert [turn["role"] for turn in space.listed()] == [*roles, "assistant"]


def test_the_words_of_documents_and_search_results_reach_the_model(space, llm):
    source = {"type": "text", "media_type": "text/plain", "data": "Leave is 30 days."}
    found = {"source": "wiki", "title": "Pay", "content": [{"type": "text", "text": "Monthly."}]}
    blocks = [{"type": "document", "source": source}, {"type": "search_result", **found}]
    ok(post(space, messages=[user(blocks)]))
    assert all(words in llm.prompts[0] for words in ("Leave is 30 days.", "Monthly."))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"max_tokens": None}, "max_tokens"),
        ({"messages": [user([{"text": "Hi"}])]}, "messages.0.content.0"),
        ({"messages": [user([{"type": "container_upload"}])]}, "messages.0.content.0.type"),
        ({"messages": [user([{"type": "image", "source": {"type": "file"}}])]}, "its bytes"),
        ({"messages": [user("")]}, "no message"),
        ({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, "tools.0.type"),
        ({"tool_choice": {"type": "whichever"}, "tools": [Messages.tool]}, "options"),
        ({"mcp_servers": [{"type": "url"}]}, "mcp_servers"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(space, llm, fields, cause):
    response = post(space, **fields)
    body = response.json()
    assert (response.status_code, body["type"]) == (400, "error")
    assert body["error"]["type"] == "invalid_request_error"
    assert cause in body["error"]["message"]
    assert (sessions_of(space), llm.requests) == ([], [])
