import json

from memory_service.domain.errors import UnavailableError
from memory_service.store import memories, summaries
from memory_service.store.spaces import Spaces
from memory_service.text.fence_tags import without_blocks
from tests.live import FakeClock, eventually, ok


def context(space, message=None, session="s", **fields):
    body = {"message": message, **fields}
    return ok(space.request("POST", f"/sessions/{session}/context", body))


def text(built):
    return "\n".join(message["content"] or "" for message in built["messages"])


def recalled(built):
    return [snippet["id"] for snippet in built["snippets"]]


def chat(turns):
    return [
        {"role": ("user", "assistant")[n % 2], "content": f"Small talk number {n}, of no account."}
        for n in range(turns)
    ]


def exchange(number, output, **fields):
    call = {"id": f"c{number}", "function": {"name": "run", "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{number}", "content": output, **fields},
    ]


def test_an_unknown_space_gives_the_callers_own_words_and_stores_nothing(live):
    space = live.space()
    built = context(space, "Hello", system="Be brief.")
    assert built["messages"] == [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hello"},
    ]
    assert (built["dropped"], built["degraded"], built["tokens"]["total"]) == (0, [], 15)
    assert "system" not in built
    assert ok(space.request("POST", "/sessions/s/context"))["messages"] == []
    assert space.get()["memories"] == 0


def test_anthropics_format_has_the_system_prompt_beside_the_messages(space):
    space.say("Go.", *exchange(1, "Done."), wait=False)
    built = context(space, system="Be brief.", format="anthropic")
    assert built["system"] == "Be brief."
    assert built["messages"][1:] == [
        {
            "role": "assistant",
            "content": [{"type": "tool_use", "id": "c1", "name": "run", "input": {}}],
        },
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "Done."}],
        },
    ]


def test_a_message_that_cannot_fit_is_refused_with_the_numbers(live):
    body = {"message": "word " * 100, "max_tokens": 50}
    response = live.space().request("POST", "/sessions/s/context", body)
    assert response.status_code == 422
    assert response.json().items() >= {"needed": 108, "max_tokens": 50}.items()


def test_half_an_emoji_is_no_error(live):
    body = json.dumps({"message": "ok \ud83d", "system": "ok \ud83d"})
    headers = {"content-type": "application/json"}
    response = live.space().request("POST", "/sessions/s/context", content=body, headers=headers)
    assert ok(response)["messages"][1]["content"].startswith("ok ")


def test_recall_covers_other_sessions_and_dropped_turns_but_not_the_window(space):
    (other,) = space.say("My cat is called Miso.", session="old")
    space.say("My parrot is called Kiwi.", session="old")
    dropped = space.say(
        "Hello.", "My dog is called Biscuit.", *chat(50), "My parrot is called Kiwi."
    )[1]
    built = context(
        space, "What are my cat, dog and parrot called?", max_tokens=700, overflow="window"
    )
    assert {other, dropped} <= set(recalled(built))
    assert text(built).count("Kiwi") == 1
    assert "Biscuit" not in without_blocks(text(built))
    assert built["dropped"] == 53 - (len(built["messages"]) - 1)
    assert built["degraded"] == []


def test_a_follow_up_is_understood_from_the_turns_before_it(live):
    space = live.space()
    fact = space.note("The Harbour Hotel in Lisbon has a rooftop pool.")
    space.say(
        *(f"The second one on shelf {n} is a jar of pickles." for n in range(25)), session="x"
    )
    answer = {"role": "assistant", "content": "The Alfama Inn and the Harbour Hotel."}
    space.say("Which hotels in Lisbon did we shortlist?", answer)
    assert fact not in space.recalled("and the second one?")
    assert fact in recalled(context(space, "and the second one?"))


def test_rules_stand_in_the_system_prompt_and_other_notes_in_the_fence(space):
    space.note("Give prices in dollars.", kind="procedural", key="currency")
    space.note("Give prices in euros.", kind="procedural", key="currency")
    notes = {space.note("Ann is vegan."), space.note("Ann dined at Luigi's.", kind="episodic")}
    built = context(space, "Where can Ann eat, and at what prices?")
    assert built["messages"][0] == {
        "role": "system",
        "content": "Standing rules:\n- Give prices in euros.",
    }
    assert set(recalled(built)) == notes
    assert "vegan" not in without_blocks(text(built))


def test_the_scratchpad_is_shown_and_a_block_that_does_not_fit_is_recalled(live):
    space = live.space()
    long = "Nothing new today.\n" * 300 + "The gate code is 4471.\n" + "All is quiet.\n" * 300
    for name, session, block in [
        ("log", "s", long),
        ("todo", "s", "Buy milk"),
        ("x", "t", "Theirs"),
    ]:
        ok(
            space.request(
                "PUT", f"/scratchpad/{name}", {"text": block}, params={"session": session}
            )
        )
    eventually(lambda: space.get()["pending"] == 0)
    built = context(space, "What is the gate code?", max_tokens=1000)
    assert built["degraded"] == ["scratchpad"]
    assert "> Buy milk" in text(built)
    assert "4471" in text(built)
    assert "Theirs" not in text(built)


def test_a_summary_is_asked_for_and_then_stands_in_for_the_dropped_turns(start):
    service = start(worker=False, llm_model="openai/unused")
    space = service.space()
    ids = space.say(*chat(100), wait=False)
    before = context(space, "So?", max_tokens=1000)
    assert before["degraded"] == ["summary", "summary_pending"]
    with service.database.write() as tx:
        stored = Spaces().find(tx, space.name, lock=True)
        assert tx.connection.exec_driver_sql(
            "SELECT cursor FROM jobs WHERE task = 'summarize'"
        ).all() == [(before["dropped"],)]
        basis = [memories.get(tx, stored, ids[before["dropped"] - 1])]
        summaries.put(tx, stored, "s", "They chatted idly.", basis)
    after = context(space, "So?", max_tokens=1000)
    assert (after["degraded"], after["dropped"]) == ([], before["dropped"])
    assert "chatted idly" in text(after)
    assert "chatted idly" not in text(context(space, "So?", max_tokens=1000, overflow="window"))


def test_without_an_llm_or_an_index_the_window_still_serves(start, monkeypatch):
    def down(*_, **__):
        raise UnavailableError("The index is down.")

    service = start(worker=False)
    space = service.space()
    space.say(*chat(100), wait=False)
    monkeypatch.setattr(type(service.index), "search", down)
    built = context(space, "So?", max_tokens=1000)
    assert built["degraded"] == ["summary", "summary_no_llm", "recall"]
    assert "number 99" in text(built)


def test_erased_and_expired_turns_are_in_no_prompt(start):
    space = start(worker=False, clock=(clock := FakeClock())).space()
    space.say("An expiring opener.", ttl_seconds=60, wait=False)
    erased, _ = space.say("An erased turn.", "A lasting turn.", wait=False)
    space.request("DELETE", f"/memories/{erased}")
    clock.advance(minutes=2)
    assert text(context(space)) == "A lasting turn."


def test_long_results_are_previewed_on_either_database(service):
    space = service.space()
    space.say("Go.", *exchange(1, "é " * 3000, id="long"), wait=False)
    preview = context(space, max_tokens=800)["messages"][2]["content"]
    assert preview.startswith("é é")
    assert 'of 6000 characters. The rest is stored under id "long"' in preview


def test_a_detail_in_the_first_steps_megabyte_is_recalled_at_step_200(start):
    space = start().space()
    lines = [
        f"{n:06} worker finished a batch of routine records in good time" for n in range(17_000)
    ]
    lines[8500] = "The standby rack is marigold-7741."
    log = "\n".join(lines)
    assert len(log) > 1_000_000
    steps = [message for n in range(2, 201) for message in exchange(n, f"Step {n} passed.")]
    thought = {"role": "assistant", "content": "Now I need the standby rack."}
    space.say("Move the cluster.", *exchange(1, log, id="log"), *steps, thought, wait=False)

    # At the first budget the result has left the window, and at the second it is a preview.
    for max_tokens, is_in_window in [(3000, False), (20_000, True)]:

        def with_detail(max_tokens=max_tokens):
            built = context(space, max_tokens=max_tokens)
            return built if "marigold-7741" in text(built) else None

        built = eventually(with_detail)
        assert ("[Preview: " in text(built)) is is_in_window
        assert "Move the cluster." in without_blocks(text(built))
        assert built["tokens"]["total"] <= max_tokens
