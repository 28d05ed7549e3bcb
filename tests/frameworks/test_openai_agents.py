"""What is particular to the OpenAI Agents SDK's session."""

import agents
import pytest
from openai import AsyncOpenAI

from memory_client import Client, SetupError, UnavailableError
from memory_client.adapters.openai_agents import MemorySession
from tests.domain.messages.conversations import LOOPS

ITEMS = LOOPS["openai-responses"]

pytestmark = pytest.mark.anyio


async def test_items_are_added_read_popped_and_cleared(memory):
    session = MemorySession(memory, "trip")
    assert isinstance(session, agents.Session)
    assert (await session.get_items(), await session.pop_item()) == ([], None)
    await session.add_items(ITEMS)
    assert (await session.get_items(), await session.get_items(2)) == (ITEMS, ITEMS[-2:])
    assert await session.get_items(0) == await session.get_items(-1) == []
    assert await session.pop_item() == ITEMS[-1]
    assert await session.get_items() == ITEMS[:-1]
    await session.add_items(ITEMS[-1:])
    assert await session.get_items() == ITEMS
    await session.clear_session()
    assert await session.get_items() == []


async def test_a_tool_loop_is_replayed_to_the_responses_api(live, llm, memory):
    # The service's own route stands in for OpenAI's, and with this model it adds no memory.
    api = AsyncOpenAI(
        base_url=live.url + live.space().path, api_key=live.settings.api_key.get_secret_value()
    )
    model = agents.OpenAIResponsesModel("any:no-memory", api)
    tools = [agents.function_tool(lambda: "Rain.", name_override="weather")]
    agent = agents.Agent(name="Cook", model=model, tools=tools)
    session = MemorySession(memory, "trip")

    first = await agents.Runner.run(agent, "I live in Porto.", session=session)
    assert await session.get_items() == first.to_input_list()
    llm.script("You said so.")
    await agents.Runner.run(agent, "Where do I live?", session=session)
    roles = [message["role"] for message in llm.requests[-1]["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]


async def test_corrected_turns_are_still_responses_items(memory):
    session = MemorySession(memory, "trip")
    call = {"type": "function_call", "call_id": "c1", "name": "weather", "arguments": '{"n": 1}'}
    output = {"type": "function_call_output", "call_id": "c1", "output": "1 mm"}
    await session.add_items([{"role": "user", "content": "Day 1?"}, call, output])
    for turn in [turn async for turn in memory.messages("trip")]:
        await memory.edit(turn.id, text=turn.text.replace("1", "2"))

    assert await session.get_items() == [
        {"role": "user", "content": "Day 2?"},
        call | {"arguments": '{"n": 2}'},
        output | {"output": "2 mm"},
    ]


async def test_a_failed_erasure_is_never_passed_over(unreachable):
    session = MemorySession(unreachable, "trip", on_error="continue")
    for erase in (session.pop_item, session.clear_session):
        with pytest.raises(UnavailableError):
            await erase()


async def test_a_blocking_client_is_refused():
    with pytest.raises(SetupError, match="AsyncClient"):
        MemorySession(Client("ann"), "trip")
