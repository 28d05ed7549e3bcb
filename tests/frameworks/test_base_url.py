"""Each Python framework with its defaults and no adapter: only its base URL names the service."""

import agents
import pydantic_ai
import pytest
from langchain.agents import create_agent

from tests.chatting import sessions_of

FACT, QUESTION = "I live in Porto.", "Where do I live?"


def weather() -> str:
    """Get the weather."""
    return "Rain."


async def openai_agents(text, stream):
    agent = agents.Agent(name="Cook", tools=[agents.function_tool(weather)])
    if not stream:
        return (await agents.Runner.run(agent, text)).final_output
    result = agents.Runner.run_streamed(agent, text)
    async for _ in result.stream_events():
        pass
    return result.final_output


async def pydantic_agent(model, text, stream):
    agent = pydantic_ai.Agent(model, tools=[weather])
    if not stream:
        return (await agent.run(text)).output
    async with agent.run_stream(text) as result:
        return await result.get_output()


async def langchain(text, stream):
    agent, request = create_agent("openai:any", [weather]), {"messages": [("user", text)]}
    if not stream:
        return (await agent.ainvoke(request))["messages"][-1].text
    chunks = agent.astream(request, stream_mode="messages")
    return "".join([chunk.text async for chunk, _ in chunks if chunk.type != "tool"])


AGENTS = {
    "openai-agents": openai_agents,
    "pydantic-ai-openai": lambda *asked: pydantic_agent("openai:any", *asked),
    "pydantic-ai-anthropic": lambda *asked: pydantic_agent("anthropic:any", *asked),
    "langchain": langchain,
}


@pytest.mark.anyio
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("name", AGENTS)
async def test_it_answers_calls_tools_and_remembers(
    live, llm, space, indexed, monkeypatch, name, stream
):
    for variable in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(variable, live.url + space.path)
    for variable in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(variable, live.settings.api_key.get_secret_value())
    llm.script("Noted.")

    await AGENTS[name](FACT, stream)
    indexed()
    assert await AGENTS[name](QUESTION, stream) == "In Porto."
    assert sessions_of(space) == [[FACT, "Noted."], [QUESTION, "weather({})", "Rain.", "In Porto."]]
