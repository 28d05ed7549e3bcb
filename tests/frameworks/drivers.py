"""Each Python framework's agent with its adapter, behind one method, for the shared tests."""

import agents
import pydantic_ai
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from openai import AsyncOpenAI

from memory_client.adapters.langchain import MemoryMiddleware
from memory_client.adapters.openai_agents import MemorySession
from memory_client.adapters.pydantic_ai import MemoryCapability

SYSTEM = "Be a cook."


class OpenAiAgents:
    def __init__(self, memory, tools=(), **options):
        model = agents.OpenAIChatCompletionsModel("scripted", AsyncOpenAI())
        tools = [agents.function_tool(tool) for tool in tools]
        self.agent = agents.Agent(name="Cook", instructions=SYSTEM, model=model, tools=tools)
        self.memory, self.options = memory, options

    async def ask(self, session_id, text, *, stream=False, history=True):
        settings = None if history else agents.SessionSettings(limit=0)
        session = MemorySession(self.memory, session_id, session_settings=settings, **self.options)
        config = agents.RunConfig(call_model_input_filter=session.add_memory)
        arguments = {"session": session, "run_config": config}
        if not stream:
            return (await agents.Runner.run(self.agent, text, **arguments)).final_output
        result = agents.Runner.run_streamed(self.agent, text, **arguments)
        async for _ in result.stream_events():
            pass
        return result.final_output


class LangChain:
    def __init__(self, memory, tools=(), **options):
        self.saver = InMemorySaver()
        self.agent = create_agent(
            "openai:scripted",
            tools,
            system_prompt=SYSTEM,
            middleware=[MemoryMiddleware(memory, **options)],
            checkpointer=self.saver,
        )

    async def ask(self, session, text, *, stream=False, history=True):
        if not history:
            self.saver.delete_thread(session)
        request = {"messages": [("user", text)]}, {"configurable": {"thread_id": session}}
        if not stream:
            return (await self.agent.ainvoke(*request))["messages"][-1].text
        chunks = self.agent.astream(*request, stream_mode="messages")
        return "".join([chunk.text async for chunk, _ in chunks if chunk.type != "tool"])


class PydanticAi:
    def __init__(self, memory, tools=(), **options):
        self.histories = {}
        self.agent = pydantic_ai.Agent(
            "openai-chat:scripted",
            instructions=SYSTEM,
            tools=tools,
            capabilities=[MemoryCapability(memory, **options)],
        )

    async def ask(self, session, text, *, stream=False, history=True):
        earlier = self.histories.get(session) if history else None
        arguments = {"conversation_id": session, "message_history": earlier}
        if stream:
            async with self.agent.run_stream(text, **arguments) as result:
                output = await result.get_output()
        else:
            result = await self.agent.run(text, **arguments)
            output = result.output
        self.histories[session] = result.all_messages()
        return output
