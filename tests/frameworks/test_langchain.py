"""What is particular to LangChain's middleware."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from memory_client import AsyncClient, Client, SetupError
from memory_client.adapters.langchain import MemoryMiddleware
from tests.chatting import dialogue, sessions_of

MODEL, QUESTION = "openai:scripted", "Where do I live?"
ASKED, THREAD = {"messages": [("user", QUESTION)]}, {"configurable": {"thread_id": "t"}}

pytestmark = pytest.mark.usefixtures("llm")


@tool(response_format="content_and_artifact")
def weather():
    """Get the weather."""
    return "Rain.", b"\xff, which is not JSON"


@pytest.fixture
def middleware(space):
    space.note("I live in Porto, by the Ribeira.")
    with Client(space.name) as memory:
        yield MemoryMiddleware(memory)


def test_one_agent_serves_each_user_from_their_own_space(live):
    spaces = {"Porto": live.space(), "Graz": live.space()}
    with Client("unused") as memory:
        own = MemoryMiddleware(lambda runtime: memory.for_space(runtime.context["user"]))
        agent = create_agent(MODEL, middleware=[own], context_schema=dict)
        for city, space in spaces.items():
            space.note(f"I live in {city}.")
            state = agent.invoke(ASKED, context={"user": space.name})
            assert (list(state), sessions_of(space)) == (["messages"], [[QUESTION, f"In {city}."]])


def test_an_interrupted_run_keeps_its_memory_and_no_checkpoint_does(middleware, llm, space):
    saver, approval = InMemorySaver(), HumanInTheLoopMiddleware({"weather": True})
    agent = create_agent(MODEL, [weather], middleware=[middleware, approval], checkpointer=saver)
    agent.invoke(ASKED, THREAD)
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)

    assert sessions_of(space) == [[QUESTION, "weather({})", "Rain.", "In Porto."]]
    assert llm.requests[1]["messages"][0] == llm.requests[0]["messages"][0]
    saved = repr(list(saver.list(None)))
    assert QUESTION in saved
    assert "Ribeira" not in saved


def test_a_summary_is_not_stored_as_the_users_words(middleware, llm, space):
    summarising = SummarizationMiddleware(MODEL, trigger=("messages", 3), keep=("messages", 1))
    llm.script("They greeted each other.")
    agent = create_agent(MODEL, middleware=[middleware, summarising])
    agent.invoke({"messages": dialogue("Hi.", "Hello.", QUESTION)}, THREAD)
    assert "They greeted each other." in llm.prompts[1]
    assert sessions_of(space) == [[QUESTION, "In Porto."]]


def test_content_blocks_are_kept(middleware, llm, space):
    space.note("Give weights in grams.", kind="procedural")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
    system, asked = [{"type": "text", "text": "Hi."}], [{"type": "text", "text": QUESTION}, image]
    agent = create_agent(MODEL, system_prompt=SystemMessage(system), middleware=[middleware])
    agent.invoke({"messages": [{"role": "user", "content": asked}]})

    (*kept, rules), (block, *rest) = (each["content"] for each in llm.requests[0]["messages"])
    assert (kept, rest) == (system, asked)
    assert ("grams" in rules["text"], "Ribeira" in block["text"]) == (True, True)


def test_invoke_names_the_client_that_it_needs():
    with pytest.raises(SetupError, match="ainvoke"):
        create_agent(MODEL, middleware=[MemoryMiddleware(AsyncClient("ann"))]).invoke(ASKED)
