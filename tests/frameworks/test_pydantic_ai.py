"""What is particular to Pydantic AI's capability."""

import asyncio

import pytest
from pydantic_ai import Agent, BinaryContent

from memory_client.adapters.pydantic_ai import MemoryCapability
from tests.chatting import sessions_of

MODEL, QUESTION = "openai-chat:scripted", "Where do I live?"

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("llm")]


async def test_one_agent_serves_each_user_from_their_own_space(live, memory):
    spaces = {"Porto": live.space(), "Graz": live.space()}
    for city, space in spaces.items():
        space.note(f"I live in {city}.")
    own = MemoryCapability(lambda ctx: memory.for_space(ctx.deps))
    agent = Agent(MODEL, deps_type=str, capabilities=[own])
    for _ in range(2):
        await asyncio.gather(*(agent.run(QUESTION, deps=space.name) for space in spaces.values()))
    for city, space in spaces.items():
        assert sessions_of(space) == 2 * [[QUESTION, f"In {city}."]]


async def test_an_image_reaches_the_model_and_leaves_a_placeholder(memory, llm, space):
    space.note("I live in Porto.")
    agent = Agent(MODEL, capabilities=[MemoryCapability(memory)])
    await agent.run([QUESTION, BinaryContent(b"hi", media_type="image/png")])
    assert "base64,aGk=" in llm.prompts[0]
    assert sessions_of(space) == [[f"{QUESTION}\n[file]", "In Porto."]]
