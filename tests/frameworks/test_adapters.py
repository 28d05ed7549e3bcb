"""What every Python adapter does, with its real framework and a scripted model."""

import runpy
import sys
from pathlib import Path

import agents
import pytest

from memory_client import SetupError, UnavailableError
from tests.frameworks.drivers import SYSTEM, LangChain, OpenAiAgents, PydanticAi

FACT, QUESTION = "I live in Porto.", "Where do I live?"
EXAMPLES = Path(__file__).parents[2] / "examples"

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


@pytest.fixture(params=[OpenAiAgents, LangChain, PydanticAi])
def framework(request, llm):
    return request.param


def stored(space, session):
    return [(turn["role"], turn["text"]) for turn in space.listed(f"/sessions/{session}/messages")]


@pytest.mark.anyio
@both_ways
async def test_one_sessions_words_reach_anothers_prompt(
    framework, memory, llm, space, indexed, stream
):
    agent = framework(memory)
    await agent.ask("monday", FACT, stream=stream)
    indexed()

    assert await agent.ask("tuesday", QUESTION, stream=stream) == "In Porto."
    assert llm.requests[-1]["messages"][-1]["content"].endswith(f"</past_context>\n\n{QUESTION}")
    assert stored(space, "tuesday") == [("user", QUESTION), ("assistant", "In Porto.")]


@pytest.mark.anyio
async def test_rules_profile_and_scratchpad_are_in_every_prompt(framework, memory, llm, space):
    space.note("Give weights in grams.", kind="procedural")
    space.say("Call me Sam.")
    await memory.set_block("tasks", "- buy flour")
    await framework(memory).ask("friday", "Thanks!")

    *system, asked = (message["content"] for message in llm.requests[0]["messages"])
    assert "\n\n".join(system) == f"{SYSTEM}\n\nStanding rules:\n- Give weights in grams."
    assert "Call me Sam" in asked
    assert "buy flour" in asked


@pytest.mark.anyio
async def test_an_empty_space_leaves_the_prompt_as_it_was(framework, memory, llm):
    await framework(memory).ask("s", FACT)
    assert [message["content"] for message in llm.requests[0]["messages"]] == [SYSTEM, FACT]


@pytest.mark.anyio
async def test_what_was_recalled_stays_out_of_the_history(framework, memory, llm, space):
    note, agent = space.note("I live in Porto, by the Ribeira."), framework(memory)
    await agent.ask("s", QUESTION)
    await memory.forget(note)
    await agent.ask("s", "Thanks!")
    assert ["Ribeira" in prompt for prompt in llm.prompts] == [True, False]
    assert QUESTION in llm.prompts[1]
    assert len(stored(space, "s")) == 4


@pytest.mark.anyio
@pytest.mark.parametrize("history", [True, False])
async def test_a_session_is_recalled_only_if_the_prompt_lacks_it(
    framework, memory, llm, indexed, history
):
    agent = framework(memory)
    await agent.ask("s", FACT)
    indexed()
    await agent.ask("s", QUESTION, history=history)
    assert llm.prompts[-1].count(FACT) == 1
    assert ("<past_context>" in llm.prompts[-1]) is not history


@pytest.mark.anyio
@both_ways
async def test_a_tool_loop_keeps_its_start_and_is_stored_once(
    framework, memory, llm, space, stream
):
    def weather() -> str:
        """Get the weather."""
        space.note("I live in Braga.")
        return "Rain."

    space.note(FACT)
    assert await framework(memory, [weather]).ask("s", QUESTION, stream=stream) == "In Porto."

    first, second = (request["messages"] for request in llm.requests)
    assert (second[: len(first)], second[-1]["role"]) == (first, "tool")
    assert stored(space, "s") == [
        ("user", QUESTION),
        ("assistant", "weather({})"),
        ("tool", "Rain."),
        ("assistant", "In Porto."),
    ]


@pytest.mark.anyio
async def test_by_default_a_run_fails_while_the_service_is_down(framework, unreachable, llm):
    with pytest.raises(UnavailableError, match="Cannot reach the service"):
        await framework(unreachable).ask("s", FACT)
    assert llm.requests == []


@pytest.mark.anyio
async def test_a_run_may_go_on_without_memory_and_says_so(framework, unreachable, caplog):
    assert await framework(unreachable, on_error="continue").ask("s", "Hello.") == "Noted."
    assert "Going on without memory. Cannot reach the service" in caplog.text
    assert "The latest turns were not stored. Cannot reach the service" in caplog.text


@pytest.mark.anyio
async def test_a_misspelt_choice_is_refused(framework, memory):
    with pytest.raises(SetupError, match="on_error"):
        await framework(memory, on_error="ignore").ask("s", FACT)


@pytest.mark.parametrize(
    ("example", "model"),
    [
        ("with_openai_agents.py", "scripted"),
        ("with_langchain.py", "openai:scripted"),
        ("with_pydantic_ai.py", "openai-chat:scripted"),
    ],
)
def test_the_example_remembers(llm, space, indexed, monkeypatch, capsys, request, example, model):
    agents.set_default_openai_api("chat_completions")  # all that the scripted model speaks
    request.addfinalizer(lambda: agents.set_default_openai_api("responses"))
    command = [example, "--model", model, "--space", space.name]
    for message in (FACT, QUESTION):
        monkeypatch.setattr(sys, "argv", [*command, message])
        capsys.readouterr()
        runpy.run_path(str(EXAMPLES / example), run_name="__main__")
        indexed()
    assert "In Porto.\n" in capsys.readouterr().out
