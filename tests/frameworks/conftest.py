"""One service and one scripted model, for every test that needs an agent framework or Node.

`make test` leaves this folder out, and `make test-frameworks` runs it.
"""

import os
import re
import socket

import pytest

from memory_client import AsyncClient
from tests.chatting import chat_service
from tests.live import eventually
from tests.scripted_llm import KEY, Reply, prompt_of

API_KEY = "only-for-the-framework-tests"

# The frameworks must not report runs to their makers, whatever the developer has set up.
os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING_V2": "false"}


@pytest.fixture(scope="session")
def _chat_service(embedder, tmp_path_factory):
    with chat_service(tmp_path_factory.mktemp("data"), embedder, api_key=API_KEY) as started:
        yield started


@pytest.fixture
def live(_chat_service, monkeypatch):
    live, _ = _chat_service
    monkeypatch.setenv("MEMORY_URL", live.url)
    monkeypatch.setenv("MEMORY_API_KEY", API_KEY)
    return live


@pytest.fixture
def llm(_chat_service, monkeypatch):
    """The model behind the service and behind OpenAI's address. It knows only its prompt.

    Unless a test scripts it, it calls a tool that it is given before it answers.
    """

    def answer(request):
        if request.get("tools") and request["messages"][-1]["role"] == "user":
            return Reply(calls=(("weather", {}),))
        home = re.search(r"I live in (\w+)", prompt_of(request))
        return f"In {home[1]}." if home else "Noted."

    _, llm = _chat_service
    llm.reset()
    llm.otherwise = answer
    monkeypatch.setenv("OPENAI_BASE_URL", llm.url)
    monkeypatch.setenv("OPENAI_API_BASE", llm.url)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    return llm


@pytest.fixture
def space(live):
    return live.space()


@pytest.fixture
def indexed(space):
    return lambda: eventually(lambda: not space.get()["pending"])


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session", autouse=True)
async def _one_event_loop(anyio_backend):
    """Keep the event loop between tests, because the frameworks keep connections that need it."""
    yield  # noqa: PT022 (anyio holds the loop only for a generator)


@pytest.fixture
async def memory(space):
    async with AsyncClient(space.name) as memory:
        yield memory


@pytest.fixture
def unreachable():
    with socket.socket() as bound:  # bound and not listening, so connections are refused
        bound.bind(("127.0.0.1", 0))
        yield AsyncClient("ann", url=f"http://127.0.0.1:{bound.getsockname()[1]}", retries=0)
