import json
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
from prometheus_client import REGISTRY

from memory_service.domain.errors import SetupError
from memory_service.inference.llm import Llm, LlmError, PromptTooLongError
from memory_service.settings import load_settings
from tests.scripted_llm import KEY, STALL, TOO_LONG, USAGE, Raw, Refusal, Reply, scripted_llm

PROMPT = [{"role": "user", "content": "A private matter."}]


@pytest.fixture
def server():
    with scripted_llm() as started:
        yield started


@pytest.fixture
def llm(server):
    return Llm("openai/scripted", server.url, KEY)


def complete(llm):
    return llm.complete(PROMPT, use="test", max_tokens=50)


def tokens(direction):
    labels = {"use": "test", "direction": direction}
    return REGISTRY.get_sample_value("memory_llm_tokens_total", labels) or 0


def test_a_completion_is_sent_with_the_key_and_counted(server, llm):
    server.script("<think>Let me see.</think> Hello.\n")
    sent, received = tokens("sent"), tokens("received")
    assert complete(llm) == "Hello."
    assert server.requests == [
        {"model": "scripted", "messages": PROMPT, "max_tokens": 50, "store": False}
    ]
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"
    assert tokens("sent") - sent == USAGE["prompt_tokens"]
    assert tokens("received") - received == USAGE["completion_tokens"]
    assert KEY not in repr(llm)


def test_a_server_of_ones_own_needs_no_key(llm, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    assert complete(replace(llm, api_key=None)) == "Noted."


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (Refusal(400, "Cannot do: A private matter."), "400"),
        (Refusal(401, f"The key {KEY} is wrong."), "MEMORY_LLM_API_KEY"),
        (Refusal(429), "rate limit"),
        (Raw("<html>A private matter.</html>", 502, "text/html"), "502"),
        (Raw('{"choices": [{"message": "A private matter.'), "failed"),
        (Reply(" "), "no text"),
    ],
)
def test_a_failure_is_named_without_the_providers_words(server, llm, answer, words):
    server.script(answer)
    with pytest.raises(LlmError, match=words) as raised:
        complete(llm)
    assert "private" not in raised.value.detail
    assert KEY not in raised.value.detail
    assert len(server.requests) == 1


@pytest.mark.parametrize("answer", [TOO_LONG, Refusal(413)])
def test_a_prompt_that_is_too_long_has_an_error_of_its_own(server, llm, answer):
    server.script(answer)
    with pytest.raises(PromptTooLongError):
        complete(llm)


def test_an_answer_that_was_cut_short_is_asked_for_with_more_room_and_never_returned(server, llm):
    cut = Reply("The user wan", finish_reason="length")
    server.script(cut, "Whole.", cut, cut)
    assert complete(llm) == "Whole."
    with pytest.raises(LlmError, match="cut short"):
        complete(llm)
    assert [request["max_tokens"] for request in server.requests] == [50, 200] * 2


def test_ollama_is_asked_for_room(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_BASE", server.url)
    server.otherwise = Raw(json.dumps({"message": {"role": "assistant", "content": "Hi."}}))
    complete(Llm("ollama_chat/scripted", server.url))
    assert [r["options"]["num_ctx"] for r in server.requests if "messages" in r] == [16_384]


@pytest.mark.parametrize(
    "name",
    ["api_base", "base_url", "api_key", "extra_headers", "aws_region_name", "azure_ad_token"],
)
def test_an_extra_param_for_an_address_a_key_or_a_header_is_refused(name, monkeypatch):
    monkeypatch.setenv("MEMORY_LLM_EXTRA_PARAMS", f"top_k, min_tokens, stop_token_ids, {name}")
    with pytest.raises(SetupError, match=f"MEMORY_LLM_EXTRA_PARAMS.*remove {name},"):
        load_settings()


def test_silence_times_out(server, llm):
    server.script(STALL)
    with pytest.raises(LlmError, match="MEMORY_LLM_TIMEOUT"):
        complete(replace(llm, timeout=0.2))


def test_a_stopped_server_names_the_setting(llm):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        with pytest.raises(LlmError, match="MEMORY_LLM_API_BASE"):
            complete(replace(llm, api_base=f"http://127.0.0.1:{held.getsockname()[1]}/v1"))


WATCHED = """
import json, os, sys
reached = set()
def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        host, port = (arguments[1] if event == "socket.connect" else arguments)[:2]
        reached.add(f"http://{host}:{port}/v1")
        if host != "127.0.0.1":
            raise OSError("only loopback may be reached")
sys.addaudithook(watch)

import memory_service.server.run
from memory_service.inference.llm import Llm, LlmError
early = [name for name in ("litellm", "mcp") if name in sys.modules]
llm = Llm("openai/scripted", sys.argv[1], "key")
llm.complete([{"role": "user", "content": "A private matter."}], use="test", max_tokens=5)
try:
    llm.complete([{"role": "user", "content": "A private matter."}], use="test", max_tokens=5)
except LlmError:
    print(json.dumps([early, sorted(reached), os.getenv("FROM_DOTENV")]))
"""


def test_litellm_loads_late_says_nothing_and_reaches_only_the_model(server, tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=1\n")
    server.script("Fine.", Refusal(400, "Cannot do: A private matter."))
    command = [sys.executable, "-c", WATCHED, server.url]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(ran.stdout) == [[], [server.url], None]
    assert ran.stderr == ""
