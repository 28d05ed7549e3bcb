import pytest

from tests.chat_api.apis import APIS
from tests.chatting import chat_service

BUDGET = 1500
CLAUDE, GEMINI, OLLAMA = "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-flash", "ollama_chat/m"


@pytest.fixture(scope="session")
def _chatting(embedder, tmp_path_factory):
    settings = {
        "context_tokens": BUDGET,
        "max_request_bytes": 500_000,
        "llm_models": f"openai/second, {CLAUDE},{GEMINI},{OLLAMA}",
        "llm_extra_params": "top_k,chat_template_kwargs,num_retries",
    }
    with chat_service(tmp_path_factory.mktemp("data"), embedder, **settings) as pair:
        yield pair


@pytest.fixture
def live(_chatting):
    return _chatting[0]


@pytest.fixture
def llm(_chatting, monkeypatch):
    """The scripted server, which stands in for every provider."""
    live, llm = _chatting
    llm.reset()
    for provider in ("ANTHROPIC", "GEMINI", "OLLAMA"):
        monkeypatch.setenv(f"{provider}_API_BASE", llm.url)
        monkeypatch.setenv(f"{provider}_API_KEY", f"key-of-{provider}")
    yield llm
    llm.release.set()
    live.finish("summarize", "review")  # or their calls would take the next test's answers


@pytest.fixture
def space(live):
    return live.space()


@pytest.fixture(params=APIS, ids=lambda api: api.__name__)
def api(request, live, space, llm):
    """Runs a test in each of the three APIs."""
    with request.param(live, space) as api:
        yield api
