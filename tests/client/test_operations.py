import asyncio
from datetime import UTC, datetime

import pytest
from openai.types.chat import ChatCompletionMessage

from memory_service import client as api
from tests.live import ok

MARCH = datetime(2024, 3, 1, 9, tzinfo=UTC)


@pytest.fixture
def memory(live):
    with api.Client(live.space().name + " é?#%2F", url=live.url) as client:
        yield client


def user(text, **fields):
    return {"role": "user", "content": text, **fields}


def test_what_is_added_is_recalled(memory):
    said = user("I moved to Porto.", id="m 1?", created_at=MARCH)
    assert memory.add("trip", [said], wait=True) == api.Written(ids=["m 1?"], added=1, redacted=0)
    assert memory.add("trip", [said]).added == 0
    found = memory.recall("Where did I move?", filter={"since": MARCH}, raw=True, explain=True)
    assert "Porto" in found.context
    (snippet,) = found.snippets
    assert (snippet.id, snippet.created_at, snippet.text) == ("m 1?", MARCH, "I moved to Porto.")
    assert memory.space in memory.spaces()


def test_a_message_from_an_sdk_is_taken_as_it_is(memory):
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    memory.add("s", [ChatCompletionMessage(role="assistant", tool_calls=[call])])
    assert [turn.text for turn in memory.messages("s")] == ["weather({})"]


def test_a_context_is_ready_for_a_provider(memory):
    memory.add("s", [user("Hello"), {"role": "assistant", "content": "Hi"}], wait=True)
    prompt = memory.context("s", "And now?", system="Be brief.", format="anthropic")
    assert "Be brief." in prompt.system
    assert prompt.messages[-1]["role"] == "user"
    assert prompt.tokens["total"] > 0


def test_lists_page_and_filter(memory):
    texts = [f"turn {n}" for n in range(230)]
    memory.add("s", map(user, texts))
    memory.remember("A rule", kind="procedural", metadata={"topic": "home"}, created_at=MARCH)
    assert [turn.text for turn in memory.messages("s")] == texts
    assert [(session.id, session.messages) for session in memory.sessions()] == [("s", 230)]
    for only in (
        {"kinds": ["semantic", "procedural"]},
        {"metadata": {"topic": "home"}},
        {"until": MARCH},
    ):
        assert [note.text for note in memory.memories(filter=only)] == ["A rule"]


def test_a_subject_is_found_previewed_and_forgotten(memory):
    ids = memory.add("s", map(user, ["Dana called.", "Lunch.", "100% DANA"])).ids
    [due] = memory.remember("Pay", metadata={"bill": {"due": MARCH}}).ids
    assert [each.id for each in memory.memories(q="dana", order="desc")] == [ids[2], ids[0]]
    [bill] = memory.memories(filter={"metadata": {"bill.due": {"gte": MARCH}}})
    assert bill.id == due
    preview = memory.forget_matching(q="dana", dry_run=True, wait=True)
    assert preview == api.Forgotten(count=2, ids=[ids[0], ids[2]], bytes_gone=False)
    for unclear in ({}, {"ids": due}, {"q": "dana", "ids": []}):
        with pytest.raises(api.InvalidError):
            memory.forget_matching(**unclear)
    assert memory.forget_matching(ids=preview.ids, wait=True).bytes_gone
    assert [each.text for each in memory.memories()] == ["Lunch.", "Pay"]


@pytest.mark.parametrize("empty", [{"kinds": []}, {"session": ""}, {"metadata": {}}])
def test_an_empty_filter_is_refused_rather_than_read_as_everything(memory, empty):
    with pytest.raises(api.InvalidError):
        list(memory.memories(filter=empty))


def test_a_memory_can_be_read_in_parts_edited_and_forgotten(memory):
    memory.remember("one\ntwo\nthree", id="n1")
    assert memory.read("n1", offset=4, limit=3).text == "two"
    assert [(m.line, m.text) for m in memory.read("n1", grep="thr").matches] == [(3, "three")]
    assert memory.edit("n1", text="four") == memory.get("n1")
    with pytest.raises(api.ConflictError):
        memory.remember("five", id="n1")
    memory.forget("n1")
    with pytest.raises(api.NotFoundError):
        memory.get("n1")


def test_the_scratchpad_refuses_a_stale_write(memory):
    first = memory.set_block("plan", "Pack.", session="s")
    memory.append_to_block("plan", "Go.", session="s", if_match=first.etag)
    with pytest.raises(api.StaleError):
        memory.set_block("plan", "Stay.", session="s", if_match=first.etag)
    memory.replace_in_block("plan", "Go", "Fly", session="s")
    assert memory.block("plan", session="s").text == "Pack.\nFly."
    assert [block.name for block in memory.blocks(session="s")] == ["plan"]
    memory.delete_block("plan", session="s")
    assert list(memory.blocks(session="s")) == []


def test_configuring_changes_only_what_is_given(memory):
    memory.configure(retention_days=30)
    assert memory.configure(reviewer=False).retention_days == 30
    assert memory.configure(retention_days=None).retention_days is None
    assert memory.retry_failed() == 0


def test_only_an_unrestricted_key_can_compact(start):
    live = start(api_key="owner-key")
    key = ok(live.http.post("/v1/keys", json={"spaces": "ann"}))["key"]
    with api.Client("ann", url=live.url, api_key=key) as ann, pytest.raises(api.ForbiddenError):
        ann.compact()
    with api.Client("ann", url=live.url, api_key="owner-key") as owner:
        owner.remember("I keep bees.", wait=True)
        owner.compact()
        assert "bees" in owner.recall("What do I keep?").context


def test_the_async_client_moves_a_space(live):
    async def move():
        async with api.AsyncClient(live.space().name, url=live.url) as one:
            other = one.for_space(live.space().name)
            await asyncio.gather(one.remember("A"), one.remember("B"))
            loaded = await other.import_records([record async for record in one.export()])
            await one.forget_space()
            texts = sorted([note.text async for note in other.memories()])
            return loaded.imported, texts, (await one.status()).memories

    assert asyncio.run(move()) == (2, ["A", "B"], 0)
