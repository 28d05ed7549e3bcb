import asyncio
import os
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from memory_service.cli import main
from memory_service.service.tools import Tools
from memory_service.text.fence_tags import without_blocks
from tests.chatting import run_example
from tests.live import ok

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@asynccontextmanager
async def over_http(live, space, key="", mode="auto"):
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http:
        transport = streamable_http_client(f"{live.url}{space.path}/mcp", http_client=http)
        async with Client(transport, mode=mode) as client:
            yield client


def converse(connection, *calls):
    """The tools on offer, and the result of each call."""

    async def run():
        async with connection as client:
            tools = (await client.list_tools()).tools
            return tools, [await client.call_tool(*call) for call in calls]

    return asyncio.run(run())


def test_a_host_can_read_the_conversation_around_a_turn(live):
    space = live.space()
    ids = space.say("The build failed.", "Clearing the cache fixed it.", wait=False)
    _, [read] = converse(over_http(live, space), ("read_conversation", {"id": ids[0]}))
    assert "Clearing the cache fixed it." in read.content[0].text


def check_the_tools_work(live, space, connection):
    tools, (_, recalled, refused, unknown) = converse(
        connection,
        ("remember", {"text": "Alex lives in 杭州."}),
        ("recall", {"query": "Where does Alex live?"}),
        ("forget", {"id": "home", "space": "other"}),
        ("search", {}),
    )
    functions = [tool["function"] for tool in ok(live.http.get("/v1/tools"))["items"]]
    assert functions == [
        {"name": t.name, "description": t.description, "parameters": t.input_schema} for t in tools
    ]
    destructive = [tool.name for tool in tools if tool.annotations.destructive_hint]
    assert destructive == ["forget", "edit_scratchpad"]
    assert [memory["text"] for memory in space.listed()] == ["Alex lives in 杭州."]
    assert "杭州" in recalled.content[0].text
    assert without_blocks(recalled.content[0].text) == ""
    assert (recalled.is_error, refused.is_error, unknown.is_error) == (False, True, True)
    assert "space is not an argument" in refused.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.usefixtures("patient_remember")
def test_the_tools_work_over_http(live, mode):
    space = live.space()
    check_the_tools_work(live, space, over_http(live, space, mode=mode))


@pytest.mark.usefixtures("patient_remember")
def test_the_tools_work_over_stdio(start, tmp_path):
    live = start(api_key="owner-key")
    space = live.space()
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "memory_service", "mcp", "--space", space.name],
        env={**os.environ, "MEMORY_URL": live.url, "MEMORY_API_KEY": "owner-key"},
        cwd=tmp_path,
    )
    check_the_tools_work(live, space, Client(command))


@pytest.mark.usefixtures("patient_remember")
def test_the_manuals_example_runs(start, capsys):
    run_example("mcp.md", start())
    assert "Alex lives in Porto." in capsys.readouterr().out


def test_the_command_says_in_one_line_why_it_cannot_serve(start, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMORY_URL", start(api_key="owner-key").url)
    with pytest.raises(SystemExit) as exited:
        main(["mcp", "--space", "alex"])
    printed = capsys.readouterr()
    assert exited.value.code == 4
    assert printed.err.startswith("error: ")
    assert printed.err.count("\n") == 1


def test_keys_hold_as_on_every_other_route(start):
    live = start(api_key="owner-key")
    key = ok(live.http.post("/v1/keys", json={"spaces": "mine", "read_only": True}))["key"]
    for name, token, status in [("mine", "wrong", 401), ("theirs", key, 403)]:
        headers = {"Authorization": f"Bearer {token}"}
        assert live.space(name).request("POST", "/mcp", LIST, headers=headers).status_code == status

    space = live.space("mine")
    tools, [written] = converse(over_http(live, space, key), ("remember", {"text": "x"}))
    assert [tool.annotations.read_only_hint for tool in tools] == [True] * 4
    assert written.is_error
    assert "read-only" in written.content[0].text
    assert space.listed() == []


def test_a_request_needs_no_session_and_a_foreign_page_is_refused(live):
    space, accept = live.space(), {"Accept": "application/json, text/event-stream"}
    response = space.request("POST", "/mcp", LIST, headers=accept)
    assert len(ok(response)["result"]["tools"]) == 7
    assert "mcp-session-id" not in response.headers
    assert space.request("GET", "/mcp", headers=accept).status_code == 405
    foreign = accept | {"Origin": "https://example.com"}
    assert space.request("POST", "/mcp", LIST, headers=foreign).status_code == 403


@pytest.mark.parametrize(
    "body",
    [
        "{private",
        "[" * 5000,
        '{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": ["private"]}}',
    ],
    ids=["not JSON", "too deep", "bad params"],
)
def test_a_malformed_request_is_refused_and_not_logged(live, body, caplog):
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    response = live.space().request("POST", "/mcp", content=body, headers=headers)
    assert response.status_code < 500
    assert response.json()["error"]["code"] in (-32700, -32600, -32602)
    assert "private" not in caplog.text


def test_an_unexpected_error_is_not_passed_on(live, monkeypatch):
    def broken(*_):
        raise ValueError("A private matter.")

    monkeypatch.setattr(Tools, "call", broken)
    _, [result] = converse(over_http(live, live.space()), ("recall", {"query": "x"}))
    assert result.is_error
    assert "private" not in result.content[0].text
