"""The examples, against a scripted model that keeps nothing and knows only its prompt."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from memory_service.inference.llm import litellm
from memory_service.prompt.cost import prompt_cost
from memory_service.text.tokens import count_tokens
from tests.scripted_llm import KEY, Reply, prompt_of, scripted_llm

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def llm(live, monkeypatch):
    litellm()  # imported with its downloads switched off, here and in a child process
    with scripted_llm() as llm:
        monkeypatch.setenv("MEMORY_URL", live.url)
        monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield llm


@pytest.fixture
def space(live):
    return live.space()


@pytest.fixture
def command(space):
    def command(name, *arguments):
        options = ["--model", "openai/scripted", "--space", space.name]
        return [str(EXAMPLES / name), *options, *map(str, arguments)]

    return command


@pytest.fixture
def run(command, monkeypatch, capsys):
    """Runs an example in this process, which has imported LiteLLM already."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", command(*arguments))
        capsys.readouterr()
        run.globals = runpy.run_path(sys.argv[0], run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_chat_knows_the_name_in_a_new_process_but_only_with_memory(llm, run, command):
    def answer(request):
        name = re.search(r"My name is (\w+)", prompt_of(request))
        return f"You are {name[1]}." if name else "I do not know."

    llm.script("Hello.")
    llm.otherwise = answer
    run("chat.py", "My name is Alex.")
    assert "I do not know." in run("chat.py", "--no-memory", "What is my name?")

    again = [sys.executable, *command("chat.py", "What is my name?")]
    done = subprocess.run(again, capture_output=True, text=True, timeout=120)
    assert done.stdout == "You are Alex.\n", done.stderr


def researcher(request):
    """Opens a page, searches it, and notes what it found. It goes by the scratchpad alone."""
    prompt = prompt_of(request)
    names = re.search(r"these pages: (.+?)\.\n", prompt + "\n")[1].split(", ")
    noted = dict(re.findall(r"DONE (\S+) = (\w+)", prompt))
    if not (left := [name for name in names if name not in noted]):
        return f"An essay on {', '.join(noted[name] for name in names)}."
    calls = [call for message in request["messages"] for call in message.get("tool_calls") or ()]
    result = next((m["content"] for m in reversed(request["messages"]) if m["role"] == "tool"), "")
    match calls[-1]["function"]["name"] if calls else None:
        case "open_page":
            page = re.search(r'stored under id "([^"]+)"', result)[1]
            return Reply(calls=(("read_text", {"id": page, "grep": "emblem"}),))
        case "read_text":
            text = f"DONE {left[0]} = {re.search(r'emblem is the (.+?)[.]', result)[1]}"
            edit = {"name": "progress", "action": "append", "text": text}
            return Reply(calls=(("edit_scratchpad", edit),))
    return Reply(calls=(("open_page", {"name": left[0]}),))


def test_the_essay_draws_on_three_pages_that_each_outgrow_the_budget(llm, run, tmp_path):
    emblems = {"north.txt": "heron", "south.txt": "otter", "west.txt": "lynx"}
    filler = "".join(
        f"In {1500 + n} the harvest was {n * 37 % 101},{n:03} sacks.\n" for n in range(120)
    )
    for name, emblem in emblems.items():
        (tmp_path / name).write_text(f"{filler}The town's emblem is the {emblem}.\n{filler}")
    llm.otherwise = researcher

    essay = run("essay.py", *(tmp_path / name for name in emblems))

    assert "An essay on heron, otter, lynx." in essay
    largest = max(prompt_cost(request["messages"]) for request in llm.requests)
    assert largest <= run.globals["BUDGET"] < min(map(count_tokens, run.globals["pages"].values()))


def test_the_essay_agent_has_pages_of_its_own_and_survives_mistakes(llm, run):
    mistakes = (("open_page", {"name": "missing"}), ("read_text", {"id": "missing"}))
    llm.script(Reply(calls=mistakes), "I give up.")
    assert "I give up." in run("essay.py")
    assert "Give the name of a page" in llm.prompts[1]
    assert "No memory has that id" in llm.prompts[1]
    assert min(map(count_tokens, run.globals["pages"].values())) > run.globals["BUDGET"]


def test_the_planner_answers_from_the_scouts_notes(llm, run, space):
    def planner(request):
        return " and ".join(sorted(re.findall(r"12 June|north door", prompt_of(request)))) or "?"

    facts = "The Harbour Hall is free on 12 June.\n\nWheelchair users enter it by the north door."
    llm.script(facts, planner)

    assert "planner: 12 June and north door" in run("team.py")
    assert "Visited" not in llm.prompts[1]
    assert [note["agent"] for note in space.listed()] == ["scout", "scout", "planner"]
