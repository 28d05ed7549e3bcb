"""A stored session, planned and laid out. Recall is covered in tests/api/test_context.py."""

import json
import re
from dataclasses import astuple
from datetime import UTC, datetime
from itertools import count, pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import Memory, Span
from memory_service.domain.messages import parse_message
from memory_service.domain.recall import Found
from memory_service.domain.space import Summary
from memory_service.fence.block import quote
from memory_service.prompt import formats
from memory_service.prompt.budget import Budget, StandingContext, plan
from memory_service.prompt.layout import lay_out, tally
from memory_service.prompt.stored_session import NO_RESULT, read_session
from memory_service.store import migrations, writes
from memory_service.store.database import Database
from memory_service.store.spaces import Spaces
from memory_service.store.transcript import Transcript
from memory_service.text.fence_tags import without_blocks
from memory_service.text.redaction import Redactor
from memory_service.text.tokens import count_tokens
from tests.shared_data import DATA, needs_data

NOW = datetime(2024, 3, 1, tzinfo=UTC)
NAMES = count()


def note(kind, text, key=None):
    return Memory(id=key or text[:20], kind=kind, text=text, key=key, created_at=NOW)


FACT = note("semantic", "The boiler was serviced in May. " * 4)
HITS = [Found(memory=FACT, span=Span(0, len(FACT.text)), score=1)] * 10


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    database = Database.sqlite(tmp_path_factory.mktemp("prompt") / "memory.db")
    migrations.migrate(database)
    yield database
    database.close()


class Session:
    def __init__(self, database, messages=()):
        self.database, self.name = database, f"s{next(NAMES)}"
        self.add(messages)

    def add(self, messages):
        with self.database.write() as tx:
            self.space = Spaces().find_or_create(tx, "space")
            drafts = [parse_message(message, session=self.name) for message in messages]
            return writes.add(tx, self.space, drafts)

    def build(self, max_tokens, message=None, system=None, overflow="window", hits=(), **standing):
        """OpenAI's messages, once they and Anthropic's are known to be valid and within budget."""
        start = ({"role": "system", "content": system},) if system else ()
        budget = Budget(
            max_tokens=max_tokens,
            overflow=overflow,
            spare=formats.OPENER.tokens + formats.CLOSER.tokens,
        )
        with self.database.read() as tx:
            transcript = Transcript(tx, self.space, self.name)
            talk = read_session(transcript, max_tokens, start, message, Redactor(True, False))
            self.plan = plan(talk, StandingContext(**standing), budget)
        recalled = quote(hits, query="", max_tokens=self.plan.recall_room)
        turns = formats.with_valid_ids(lay_out(self.plan, recalled))
        opened = formats.between_users_turns(turns)
        total, *parts = astuple(tally(self.plan, recalled, opened, 0))
        assert sum(parts) == total <= max_tokens
        assert min(parts) >= 0
        messages = [turn.message for turn in turns]
        assert openai_size(messages) <= total
        assert anthropic_size(*formats.for_anthropic(opened)) <= total
        return messages


def openai_size(messages):
    """Check the rules that OpenAI enforces, and count independently of the builder."""
    size, unanswered = 3, []
    for place, message in enumerate(messages):
        size += 4 + count_tokens(message["content"] or "") + count_tokens(message.get("name", ""))
        assert message["role"] != "system" or place == 0
        assert re.fullmatch(r"[^\s<|\\/>]+", message.get("name", "none"))
        if message["role"] == "tool":
            unanswered.remove(message["tool_call_id"])
            continue
        assert not unanswered
        assert message["content"] or message["tool_calls"]
        for call in message.get("tool_calls", ()):
            assert isinstance(json.loads(call["function"]["arguments"]), dict)
            assert len(call["id"]) <= 40
            size += sum(map(count_tokens, (call["id"], *call["function"].values())))
            unanswered.append(call["id"])
    assert not unanswered
    return size


def anthropic_size(system, messages):
    size, asked, used = 3 + count_tokens(system), [], set()
    for place, message in enumerate(messages):
        assert message["role"] == ("user", "assistant")[place % 2]
        blocks = message["content"]
        blocks = [{"type": "text", "text": blocks}] if isinstance(blocks, str) else blocks
        assert [block["tool_use_id"] for block in blocks[: len(asked)]] == asked
        size += 4 + sum(count_tokens(block["content"]) for block in blocks[: len(asked)])
        blocks, asked = blocks[len(asked) :], []
        for block in blocks:
            if block["type"] == "text":
                assert block["text"].strip()
                size += count_tokens(block["text"])
                continue
            assert re.fullmatch(r"[\w-]+ [\w-]{1,64}", f"{block['id']} {block['name']}", re.ASCII)
            assert block["id"] not in used
            assert isinstance(block["input"], dict)
            size += count_tokens(block["name"] + json.dumps(block["input"], ensure_ascii=False))
            used.add(block["id"])
            asked.append(block["id"])
    assert not asked
    assert not messages or messages[-1]["role"] == "user"
    return size


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def call(*ids, arguments="{}", tool="look"):
    function = {"name": tool, "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": i, "function": function} for i in ids]}


def result(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def chat(turns, start=0):
    return [
        (user, assistant)[n % 2](f"Turn {n} is about the weather and little else.")
        for n in range(start, start + turns)
    ]


def loop(steps):
    return [m for n in range(steps) for m in (call(f"c{n}"), result(f"c{n}", f"Step {n} is done."))]


def text(messages):
    return "\n".join(message["content"] or "" for message in messages)


texts = st.builds(
    str.__mul__,
    st.sampled_from(["", " ", "ok ", "/é我\n", '{"a":1}', "<|endoftext|>", "some more words. "]),
    st.sampled_from([1, 1, 3, 40, 600]),
)
ids = st.sampled_from(["a", "b", "call_1", "odd.id:0", "x" * 50, None])
blocks = st.one_of(
    st.fixed_dictionaries({"type": st.just("text"), "text": texts}),
    st.fixed_dictionaries({"type": st.just("tool_result"), "tool_use_id": ids, "content": texts}),
    st.builds(
        lambda i, t: {"type": "tool_use", "id": i, "name": "a b", "input": {"q": t}}, ids, texts
    ),
)
any_message = st.one_of(
    st.fixed_dictionaries(
        {
            "role": st.sampled_from(["user", "assistant", "system", "tool"]),
            "content": texts | st.lists(blocks, max_size=3),
            "name": st.sampled_from([None, "Ann Lee"]),
        }
    ).map(lambda message: [message]),
    st.builds(
        lambda asked, arguments, answer: [
            call(*asked, arguments=arguments),
            *(result(i, answer) for i in reversed(asked)),
        ],
        st.lists(ids, min_size=1, max_size=3),
        texts,
        texts,
    ),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(any_message, max_size=10),
    st.lists(st.integers(40, 400) | st.integers(400, 5000), min_size=2, max_size=2),
    st.sampled_from([None, "/What now?"]),
    st.lists(texts, max_size=2),
    st.lists(texts, max_size=2),
)
def test_any_session_gives_a_valid_prompt_within_any_budget(
    database, groups, budgets, message, rules, scratchpad
):
    session = Session(database, [message for group in groups for message in group])
    for max_tokens in budgets:
        messages = session.build(
            max_tokens,
            message,
            "Be brief.",
            hits=HITS,
            rules=[note("procedural", rule) for rule in rules],
            blocks=[note("scratchpad", block, "todo") for block in scratchpad],
            summary=Summary(text="They talked. " * 50, through=1, created_at=NOW),
        )
        assert messages[0]["content"].startswith("Be brief.")
        assert not message or messages[-1]["content"].endswith(message)


@needs_data
@pytest.mark.parametrize(
    "file",
    [
        "openai/tau_airline_10.jsonl",
        "anthropic/sdk_tool_runs.jsonl",
        "anthropic/llm_anthropic_requests.jsonl",
    ],
)
def test_real_agent_traces_are_valid_after_every_exchange(database, file):
    for line in (DATA / "formats" / file).read_text().splitlines():
        session, trace = Session(database), json.loads(line)["messages"]
        for start in range(0, len(trace), 3):
            session.add(trace[start : start + 3])
            for max_tokens in (250, 1500):
                session.build(max_tokens, hits=HITS)
        whole = text(session.build(100_000))
        assert session.plan.complete
        assert all(m["content"] in whole for m in trace if m["role"] == "tool")


def test_a_short_session_comes_back_as_it_was_without_its_system_message(database):
    session = Session(database, [{"role": "system", "content": "Old prompt."}, *chat(4)])
    assert session.build(8000, "Next?") == [*chat(4), user("Next?")]


@pytest.mark.parametrize("message", ["Where to?", "My key is ghp_" + "aB3dE6gH9" * 4])
def test_a_message_that_is_already_stored_appears_once(database, message):
    session = Session(database, [user(Redactor(True, False).text(message)[0])])
    assert session.build(8000, message) == [user(message)]


def test_what_cannot_be_dropped_is_refused_with_the_numbers(database):
    with pytest.raises(InvalidError) as refusal:
        Session(database).build(50, "word " * 40, "word " * 40)
    assert refusal.value.numbers == {"needed": 93, "max_tokens": 50}


def test_overflow_error_refuses_only_when_a_turn_would_be_dropped(database):
    session = Session(database, chat(20))
    assert len(session.build(400, "Next?", overflow="error", hits=HITS)) == 21
    with pytest.raises(InvalidError, match="overflow"):
        session.build(250, "Next?", overflow="error")


def test_parts_are_given_up_in_reverse_order_of_priority(database):
    session = Session(database, [*chat(6), user("GOAL " * 30), *loop(5)[:-1]])
    session.add([result("c4", "LATEST " * 20)])
    standing = {
        "rules": [note("procedural", "RULE " * 20)],
        "blocks": [note("scratchpad", "PAD " * 20, "todo")],
    }
    wanted = ["RULE " * 19, "LATEST " * 20, "GOAL " * 30, "PAD " * 20]
    names = ["rules", "tool_results", "goal", "scratchpad"]
    first_seen = {}
    for max_tokens in range(20, 700, 10):
        shown = text(session.build(max_tokens, **standing))
        for part in wanted:
            if part in shown:
                first_seen.setdefault(part, max_tokens)
        assert set(session.plan.cut) == {
            n for n, p in zip(names, wanted, strict=True) if p not in shown
        }
    assert list(first_seen) == wanted
    assert "Step 3" not in text(session.build(first_seen[wanted[-1]], **standing))


def test_parallel_calls_are_kept_or_dropped_whole(database):
    exchange = [call("a", "b"), result("a", "first " * 20), result("b", "second " * 20)]
    session = Session(database, [user("Go."), *exchange, *chat(5, start=1)])
    shown = [text(session.build(max_tokens, "Next?")) for max_tokens in range(100, 300, 5)]
    assert {("first" in each, "second" in each) for each in shown} == {(True, True), (False, False)}


def test_calls_stored_one_a_message_keep_their_results(database):
    session = Session(
        database, [user("Go."), call("a"), call("b"), result("b", "B"), result("a", "A")]
    )
    assert [message["content"] for message in session.build(8000)] == ["Go.", None, "A", "B"]


def test_a_missing_result_is_said_to_be_and_a_stray_one_is_fenced(database):
    session = Session(database, [call("a"), user("Hello?"), result("gone", "Stray words")])
    shown = text(session.build(8000, "Next?"))
    assert NO_RESULT in shown
    assert "Stray words" in shown
    assert "Stray words" not in without_blocks(shown)


def test_the_goal_stays_in_view_however_long_the_loop_runs(database):
    session = Session(database, [*chat(2), user("Migrate the billing tables."), *loop(400)])
    messages = session.build(1000)
    assert without_blocks(messages[0]["content"]).strip() == "Migrate the billing tables."
    assert messages[-1]["content"] == "Step 399 is done."


def test_an_opening_request_that_another_has_followed_is_only_fenced(database):
    shown = text(Session(database, [user("Migrate billing."), *loop(99)]).build(1000, "Status?"))
    assert "> Migrate billing." in shown
    assert "Migrate" not in without_blocks(shown)


def test_stored_text_reaches_the_system_message_only_as_a_rule(database):
    messages = Session(database, chat(200)).build(
        1500,
        "Next?",
        "Be brief.",
        hits=HITS[:1],
        rules=[note("procedural", "Use metric units.")],
        blocks=[note("scratchpad", "Buy milk.\nSay hello.", "todo")],
        summary=Summary(text="Ann likes tea.", through=9, created_at=NOW),
    )
    assert messages[0]["content"] == "Be brief.\n\nStanding rules:\n- Use metric units."
    assert "> Buy milk.\n> Say hello." in messages[1]["content"]
    assert "Ann likes tea." in messages[1]["content"]
    assert "boiler" in messages[-1]["content"]
    assert not re.search("milk|tea|boiler", without_blocks(text(messages)))


def test_a_long_result_becomes_a_preview_with_its_id_and_size(database):
    session = Session(database, [*chat(30), call("a")])
    (huge,) = session.add([result("a", "é log line\n" * 10_000)])
    messages = session.build(8000)
    assert len(messages) == 32
    head, notice = messages[-1]["content"].rsplit("\n", 1)
    assert huge.text.startswith(head)
    assert re.search(f'of 110000 characters.*"{huge.id}", from offset {len(head)}', notice)


def test_each_of_several_long_results_in_one_message_has_its_own_preview(database):
    answers = [{"type": "tool_result", "tool_use_id": i, "content": f"{i}é " * 9000} for i in "ab"]
    messages = Session(database, [user("Go."), call("a", "b"), user(answers)]).build(2000)
    assert [message["content"][:5] for message in messages[2:]] == ["aé aé", "bé bé"]


def test_one_huge_turn_does_not_empty_the_window(database):
    shown = text(
        Session(database, [*chat(6), user("word " * 50_000), assistant("Ok")]).build(4000, "So?")
    )
    assert "Turn 5" in shown
    assert "of 250000 characters" in shown


def test_a_small_budget_keeps_the_last_exchange_beside_a_summary_and_recall(database):
    summary = Summary(text="They talked of rain.", through=50, created_at=NOW)
    shown = text(Session(database, chat(60)).build(330, "So?", hits=HITS, summary=summary))
    assert all(part in shown for part in ("Turn 58", "Turn 59", "talked of rain", "boiler"))


def test_the_windows_start_moves_in_steps(database):
    session, prompts = Session(database, chat(300)), []
    for turn in range(300, 500, 2):
        prompts.append(session.build(3000, f"Question {turn}?", hits=HITS[: turn % 7]))
        session.add(chat(2, start=turn))
    hits = sum(new[: len(old) - 1] == old[:-1] for old, new in pairwise(prompts))
    assert hits >= 88
    assert min(map(len, prompts)) >= 80


def test_the_work_done_in_sqlite_does_not_grow_with_the_session(database):
    def instructions(steps):
        session, executed = Session(database, [user("Go."), *loop(steps)]), count()
        with database.read() as tx:
            driver = tx.connection.connection.driver_connection
            driver.set_progress_handler(lambda: next(executed) < 0, 10)
            transcript = Transcript(tx, session.space, session.name)
            talk = read_session(transcript, 2000, (), None, Redactor(False, False))
            made = plan(talk, StandingContext(), Budget(max_tokens=2000))
            assert transcript.count_through(transcript.last_before(made.window[0].seq)) > 1000
            driver.set_progress_handler(None, 0)
        return next(executed)

    assert instructions(3000) < 1.1 * instructions(600)
