import re

import pytest
from prometheus_client import REGISTRY

from memory_service.store import summaries
from memory_service.store.spaces import Spaces
from memory_service.text.fence_tags import without_blocks
from memory_service.text.tokens import count_tokens
from memory_service.worker.summarizing import MOST_TOKENS
from tests.live import FakeClock, eventually, ok
from tests.scripted_llm import STALL, TOO_LONG, Raw, Refusal, prompt_of

MARKER = "zq7marker"


def chat(count, start=0, filler="We talked about this and that."):
    return [
        {"role": ("user", "assistant")[n % 2], "content": f"Turn {n}: {filler}"}
        for n in range(start, start + count)
    ]


def numbers(prompt):
    return [int(number) for number in re.findall(r"Turn (\d+):", prompt)]


def echo(request):
    return f"The code is {MARKER}." if MARKER in prompt_of(request) else "They chatted."


class Talk:
    """A session whose jobs run only when the test says."""

    def __init__(self, service):
        self.service, self.space = service, service.space()
        self.work = service.runtime.worker.drain

    def say(self, *messages, **fields):
        return self.space.say(*messages, wait=False, **fields)

    def context(self):
        return ok(self.space.request("POST", "/sessions/s/context", {"max_tokens": 500}))

    def summarised(self):
        self.context()
        self.work()
        return self.summary()

    def summary(self):
        with self.service.database.read() as tx:
            space = Spaces().find(tx, self.space.name)
            return space and summaries.get(tx, space, "s")


@pytest.fixture
def begin(with_llm):
    return lambda **values: Talk(with_llm(**values))


def test_each_dropped_turn_is_summarised_once_and_the_raw_turns_stay(begin, llm, database_url):
    talk = begin(database_url=database_url)
    llm.script("First summary.", "Second summary.")
    talk.say({"role": "system", "content": "A system prompt."}, *chat(40))
    first = talk.context()
    assert "summary_pending" in first["degraded"]
    assert not llm.requests
    talk.work()
    assert talk.context()["degraded"] == []
    assert "First summary." in str(talk.context()["messages"])

    talk.say(*chat(20, start=40))
    assert talk.summarised().text == "Second summary."
    assert "First summary." in llm.prompts[1]
    assert numbers("".join(llm.prompts)) == list(range(talk.summary().through - 1))
    assert not numbers(without_blocks("".join(llm.prompts)))
    assert "A system prompt." not in llm.prompts[0]
    assert talk.space.get()["memories"] == 61


def test_a_huge_turn_shows_only_its_start(begin, llm):
    talk = begin()
    talk.say({"role": "tool", "name": "fetch", "content": "A line. " * 1500}, *chat(40))
    talk.summarised()
    assert "of 11999 characters" in llm.prompts[0]
    assert count_tokens(llm.prompts[0]) < 2500
    assert numbers(llm.prompts[0])[0] == 0


def test_the_batch_shrinks_to_fit_a_small_model(begin, llm):
    accepted = []

    def small(request):
        if count_tokens(prompt_of(request)) > 700:
            return TOO_LONG
        accepted.extend(numbers(prompt_of(request)))
        return "They chatted."

    talk, llm.otherwise = begin(), small
    talk.say(*chat(60))
    through = talk.summarised().through
    assert accepted == list(range(through))
    assert talk.context()["degraded"] == []


def test_what_the_llm_writes_is_redacted_and_bounded(begin, llm):
    talk, secret = begin(), "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
    llm.script(f"The token is {secret} \ud83d\x00. " + "And so on. " * 2000)
    talk.say(*chat(40))
    text = talk.summarised().text
    assert text.startswith("The token is [REDACTED")
    assert MOST_TOKENS * 0.9 < count_tokens(text) <= MOST_TOKENS


def test_passing_faults_are_retried(begin, llm):
    talk = begin()
    talk.say(*chat(40))
    talk.context()
    llm.script(Refusal(429), Refusal(503), "At last.")
    assert eventually(lambda: talk.work() or talk.summary()).text == "At last."
    assert talk.space.get()["errors"] == []


def test_a_silent_llm_fails_the_job_and_names_the_setting(begin, llm):
    talk, llm.otherwise = begin(llm_timeout=0.1), STALL
    talk.say(*chat(40))
    talk.context()
    eventually(lambda: talk.work() or talk.space.get()["failed"])
    assert "MEMORY_LLM_TIMEOUT" in talk.space.get()["errors"][0]


@pytest.mark.parametrize("answer", [Refusal(400, f"Cannot do: {MARKER}"), TOO_LONG, Raw(MARKER)])
def test_a_failing_llm_is_seen_and_nothing_else_stops(begin, llm, answer, logged):
    def failures():
        return REGISTRY.get_sample_value("memory_job_failures_total", {"task": "summarize"}) or 0

    talk, llm.otherwise, before = begin(), answer, failures()
    [told, *_] = talk.say(f"The gate code is {MARKER}.", *chat(40))
    talk.context()
    eventually(lambda: talk.work() or talk.space.get()["failed"])
    [error] = talk.space.get()["errors"]
    assert re.match("summarize: .*LLM", error)
    assert failures() - before == 3
    assert talk.context()["degraded"] == ["summary", "summary_failing"]
    assert talk.space.recalled("gate code")[0] == told
    assert MARKER not in error + logged()

    llm.otherwise = "Back again."
    ok(talk.space.request("POST", "/retry"))
    talk.work()
    assert talk.context()["degraded"] == []


def test_an_erased_turn_leaves_no_residue(begin, llm, database_url, logged):
    talk, llm.otherwise = begin(database_url=database_url), echo
    _, told, *_ = talk.say("Hello.", f"My code is {MARKER}.", *chat(40))
    talk.summarised()
    talk.say(*chat(20, start=40))
    assert MARKER in talk.summarised().text

    talk.space.erase(f"/memories/{told}", wait=False)
    llm.requests.clear()
    assert MARKER not in str(talk.context())
    assert talk.summarised().text == "They chatted."
    assert MARKER not in "".join([*llm.prompts, logged()])
    assert talk.service.files_holding(MARKER) == []


@pytest.mark.parametrize("what", ["new turn", "summarised turn", "session", "space"])
def test_an_erasure_while_the_llm_writes_voids_its_work(begin, llm, database_url, what):
    talk, llm.otherwise = begin(database_url=database_url), echo
    [told, *_] = talk.say(f"My code is {MARKER}.", *chat(40))
    if what == "summarised turn":
        talk.summarised()
        talk.say(*chat(20, start=40))

    def erase_first(request):
        path = {"session": "/sessions/s", "space": ""}.get(what, f"/memories/{told}")
        talk.space.erase(path, wait=False)
        return echo(request)

    llm.script(erase_first)
    summary = talk.summarised()
    assert not llm.answers
    assert (summary and summary.text) == ("They chatted." if "turn" in what else None)
    assert talk.service.files_holding(MARKER) == []


def test_a_session_that_keeps_asking_still_gets_its_summary(begin, llm):
    talk = begin()
    talk.say(*chat(40))
    llm.script(lambda _: talk.context() and "They chatted.")
    assert talk.summarised().text == "They chatted."
    assert len(llm.requests) == 1


def test_a_summary_expires_with_its_first_turn(begin, llm):
    talk, llm.otherwise = begin(clock=(clock := FakeClock())), echo
    talk.say("Hello.")
    talk.say(f"My code is {MARKER}.", ttl_seconds=60)
    talk.say(*chat(40))
    assert MARKER in talk.summarised().text
    clock.advance(minutes=2)
    assert MARKER not in str(talk.context())
    assert talk.summarised().text == "They chatted."
