import json
import re

import pytest

from memory_service.domain.access import Caller
from memory_service.domain.recall import Query
from memory_service.text.tokens import count_tokens


def turn(content, role="user", **fields):
    return {"role": role, "content": content, **fields}


def test_a_paraphrase_is_recalled_inside_the_fence_and_nowhere_else(space):
    porto, *_ = space.say("I moved to Porto in March.", "My cat is called Miso.", "I play cello.")
    recalled = space.recall("Which city is my home?")
    lines = recalled["context"].splitlines()
    assert (lines[0], lines[-1]) == ("<past_context>", "</past_context>")
    assert recalled["snippets"][0]["id"] == porto
    assert "Porto" in recalled["context"]
    assert "Porto" not in str(recalled | {"context": ""})
    assert (recalled["pending"], recalled["degraded"]) == (0, [])


def test_an_unknown_space_is_empty(space):
    empty = {"context": "", "tokens": 0, "snippets": [], "pending": 0, "degraded": []}
    assert space.recall("anything") == empty
    assert space.listed() == space.listed("/sessions") == space.listed("/scratchpad") == []


FILTERS = [
    ({"session": "a"}, {"a1", "a2"}),
    ({"session": "unknown"}, set()),
    ({"exclude_session": "a"}, {"b1", "n1", "n2"}),
    ({"exclude_session": "unknown"}, {"a1", "a2", "b1", "n1", "n2"}),
    ({"agent": "cook"}, {"b1", "n2"}),
    ({"kinds": ["episodic", "semantic"]}, {"n1", "n2"}),
    ({"roles": ["assistant"]}, {"a2"}),
    ({"memory": "a1"}, {"a1"}),
    ({"since": "2022-01-01", "until": "2023-01-01"}, {"a2", "b1"}),
    ({"metadata": {"topic": "food"}}, {"a1", "n1"}),
    ({"metadata": {"topic": "food", "stars": 5}}, {"a1"}),
    ({"metadata": {"stars": "5"}}, set()),
]


def test_every_filter_means_the_same_for_recall_and_for_the_list(space):
    liked = {"topic": "food", "stars": 5.0}
    space.say(
        turn("Soup with leeks", id="a1", created_at="2021-01-01", metadata=liked),
        turn("Soup with beans", "assistant", id="a2", created_at="2022-01-01"),
        session="a",
    )
    space.say(turn("Soup with rice", id="b1", created_at="2023-01-01"), session="b", agent="cook")
    space.note("Soup with corn", id="n1", metadata={"topic": ["home", "food"]})
    space.note("Soup with kale", id="n2", kind="episodic", agent="cook")
    for only, expected in FILTERS:
        assert set(space.recalled("soup", filter=only)) == expected, only
        params = {k: json.dumps(v) if k == "metadata" else v for k, v in only.items()}
        assert {memory["id"] for memory in space.listed(**params)} == expected, only


def test_also_searches_more_spaces_even_from_an_empty_one(service):
    mine, team = service.space(), service.space()
    team.note("The office door code is kept at reception.")
    assert mine.recalled("door code") == []
    assert [s["space"] for s in mine.recall("door", also=[team.name])["snippets"]] == [team.name]


@pytest.mark.parametrize("budget", [1, 90, 150, 400])
def test_the_block_keeps_to_its_budget_and_lists_what_it_quotes(live, budget):
    space = live.space()
    space.say(*(f"Parcel number {n} went to the depot on the north side." for n in range(12)))
    recalled = space.recall("parcel depot", max_tokens=budget, raw=True)
    assert recalled["tokens"] == count_tokens(recalled["context"]) <= budget
    assert recalled["context"].count("Parcel number") == len(recalled["snippets"])


def test_the_middle_of_a_long_text_is_found_and_can_be_read_in_parts(space):
    filler = [f"Line {n}: the nightly job finished without incident." for n in range(160)]
    needle = "The boiler's spare valve is behind the (blue) panel."
    text = "\n".join([*filler[:80], needle, *filler[80:]])
    note = space.note(text)
    assert needle in space.recall("where is the spare valve", max_tokens=400)["context"]

    path = f"/memories/{note}/text"
    assert space.get(path, grep="(blue)")["matches"] == [
        {"offset": text.index(needle), "line": 81, "text": needle}
    ]
    assert space.get(path, grep=".*")["matches"] == []
    first = space.get(path, limit=5000)
    last = space.get(path, offset=first["next"], limit=5000)
    assert (first["text"] + last["text"], last["next"]) == (text, None)
    assert last["context"].startswith("<past_context>")


def test_recall_loads_only_a_piece_of_a_long_text_and_says_where_it_lies(service, space):
    filler = "Größenänderung abgeschlossen. ✓\n" * 200
    text = f"{filler}The boiler's spare valve is behind the panel.\n{filler}"
    space.say({"role": "tool", "tool_call_id": "c1", "content": text})
    access, query = Caller("test").reading(space.name), Query(text="where is the spare valve")
    block = service.runtime.services.recall.recall(access, query, 2000).block
    [hit] = block.quoted
    extent = re.search(r"a tool returned.*excerpt (\d+)-(\d+) of (\d+) characters", block.text)
    start, end, size = map(int, extent.groups())
    assert (text[start:end], size) == (hit.passage, len(text))
    assert "spare valve" in hit.passage
    assert len(hit.memory.text) < len(text) / 3


def test_repeats_and_posted_back_blocks_leave_one_quote(live):
    space = live.space()
    for session in "abc":
        space.say("My locker is number 214.", session=session)
    for _ in range(5):
        space.say(space.recall("locker")["context"] + "\nAnything else?")
    assert space.recall("locker")["context"].count("214") == 1


def test_system_messages_are_kept_but_never_recalled(space):
    space.say(turn("Talk like a pirate.", "system"), turn("A pirate, always.", "developer"), "Hi")
    assert "pirate" not in space.recall("pirate")["context"]
    assert len(space.listed()) == 3


def test_quotes_carry_their_speaker_and_their_own_date_in_time_order(live):
    space = live.space()
    space.say(turn("I sold it and bought a Kia.", created_at="2023-06-24"), session="later")
    space.say(turn("I drive a Fiat.", created_at="2023-05-24"), turn("I like tea.", "assistant"))
    context = space.recall("What car do I drive? Who likes tea?")["context"]
    fiat, kia, tea = context.splitlines()[2:5]
    assert "Fiat" in fiat
    assert "2023" in fiat
    assert "Kia" in kia
    assert "assistant" in tea.lower()


def test_a_long_query_is_cut_rather_than_refused(live):
    space = live.space()
    note = space.note("The heron nests by the weir.")
    assert space.recalled("heron " + "and more words " * 50_000) == [note]
