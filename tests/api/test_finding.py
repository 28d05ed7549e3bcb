"""Exact search, order and metadata filters, which lists, recall and forgetting share."""

import json
import operator
import random
from datetime import UTC, datetime

import pytest

from memory_service.index.remote import RemoteIndex
from memory_service.server import storage
from memory_service.store import scanning
from tests.live import ok

# Each word, with the ways in which it may be written or searched for.
WORDS = {
    "street": ["Straße", "STRASSE", "strasse"],
    "city": ["İzmir", "İZMİR", "izmir"],
    "girl": ["KIZ", "kız"],
    "road": ["ΟΔΟΣ", "οδος", "οδοσ"],
    "hedgehog": ["ЁЖИК", "ёжик"],
    "cafe": ["café", "CAFE\u0301"],
    "unaccented": ["cafe"],
    "tokyo": ["東京"],
    "percent": ["100%"],
    "not percent": ["100x"],
    "underscore": ["a_b"],
    "not underscore": ["axb"],
    "quotes": ["O'Neil\"; --", "o'neil\"; --"],
    "backslash": ["C:\\tmp"],
}
TIMES = {
    "2024-03-01": datetime(2024, 3, 1, tzinfo=UTC),
    "2024-03-01T01:00:00+02:00": datetime(2024, 2, 29, 23, tzinfo=UTC),
    "2024-03-01T00:30:00Z": datetime(2024, 3, 1, 0, 30, tzinfo=UTC),
}
NUMBERS = [-1, 1, 1.0, 2.5, 10, 2**63 + 1]
SCALARS = [*NUMBERS, *TIMES, "1", "a", "A", True, "20240301"]
COMPARE = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


def a_note(chance, number):
    """Make a note, the words in it, and the values that each key of a filter should reach."""

    def some():
        values = chance.sample([*SCALARS, None], chance.choice([1, 1, 4]))
        return values, values if len(values) > 1 else values[0]

    words, reached, metadata = chance.sample(sorted(WORDS), 5), {}, {}
    reached["n"], metadata["n"] = some()
    (first, one), (second, other) = some(), some()
    reached["t.c"], metadata = chance.choice(
        [
            (first, metadata | {"t": {"c": one}}),
            (first + second, metadata | {"t": [{"c": one}, 1, {"c": other}]}),
            (second, metadata | {"t": {"c": one}, "t.c": other}),
            ([], metadata | {"c": one}),
        ]
    )
    text = " | ".join([f"Entry {number}", *(chance.choice(WORDS[word]) for word in words)])
    note = {"id": f"m{number}", "text": text, "metadata": metadata, "agent": chance.choice("xy")}
    return note, words, reached


def a_condition(chance):
    """Make a condition on a key, and the test that a stored value must pass."""
    if chance.random() < 0.5:
        values = chance.sample(SCALARS, chance.choice([1, 3, 6]))
        typed = [(type(value) is bool, value) for value in values]
        return values if len(values) > 1 else values[0], lambda v: (type(v) is bool, v) in typed
    scale = chance.choice([TIMES, {number: number for number in NUMBERS}])
    bounds = {how: chance.choice(list(scale)) for how in chance.sample(list(COMPARE), 2)}
    return (
        bounds,
        lambda v: (
            type(v) is not bool
            and v in scale
            and all(COMPARE[how](scale[v], scale[bound]) for how, bound in bounds.items())
        ),
    )


def a_filter(chance, notes):
    """Make a filter, and list the ids that it should admit."""
    only = {}
    for part in chance.sample(["q", "n", "t.c", "agent"], chance.choice([1, 1, 2, 3])):
        if part == "q":
            only["q"] = chance.choice(WORDS[word := chance.choice(sorted(WORDS))])
            notes = [each for each in notes if word in each[1]]
        elif part == "agent":
            only["agent"] = "x"
            notes = [each for each in notes if each[0]["agent"] == "x"]
        else:
            only.setdefault("metadata", {})[part], passes = a_condition(chance)
            notes = [each for each in notes if any(map(passes, each[2][part]))]
    return only, [note["id"] for note, _, _ in notes]


def listed(space, only, **params):
    params |= {name: json.dumps(v) if name == "metadata" else v for name, v in only.items()}
    return [memory["id"] for memory in space.listed(**params)]


@pytest.mark.filterwarnings("ignore:Payload indexes have no effect")
@pytest.mark.parametrize("index", ["embedded", "server's client"])
def test_a_filter_means_the_same_in_lists_recall_and_forget(
    start, database_url, index, monkeypatch
):
    def local_mode(settings, _):
        return RemoteIndex(
            ":memory:", None, "t", shards=1, replicas=1, model=settings.embedding_model
        )

    if index != "embedded":
        monkeypatch.setattr(storage, "_index", local_mode)
    monkeypatch.setattr(scanning, "_FIRST_STEP", 2)
    monkeypatch.setattr(scanning, "_ROWS_AT_ONCE", 5)
    live = start(database_url=database_url, worker=False)
    chance = random.Random(f"{index} {database_url is None}")
    space, neighbour = live.space(), live.space()
    notes = [a_note(chance, number) for number in range(24)]
    for note, _, _ in notes:
        space.note(**note, wait=False)
    neighbour.note(**notes[0][0] | {"id": "theirs"}, wait=False)
    live.runtime.worker.drain()

    sizes = set()
    for _ in range(16):
        only, expected = a_filter(chance, notes)
        assert listed(space, only, limit=7) == expected, only
        assert listed(space, only, limit=7, order="desc") == expected[::-1], only
        recalled = space.recalled("entry", filter=only, limit=40, max_tokens=9000)
        assert sorted(recalled) == sorted(expected), only
        preview = ok(space.request("POST", "/forget", {"filter": only, "dry_run": True}))
        assert preview == {"count": len(expected), "ids": expected}, only
        sizes.add(len(expected))
    assert len(sizes) > 5
    for _ in range(4):
        only, expected = a_filter(chance, notes)
        assert ok(space.request("POST", "/forget", {"filter": only}))["ids"] == expected
        notes = [each for each in notes if each[0]["id"] not in expected]
        assert listed(space, {}) == [note["id"] for note, _, _ in notes]
    assert listed(neighbour, {}) == ["theirs"]


def test_a_narrow_filter_reaches_past_better_matches_and_into_other_spaces(live):
    space, other = live.space(), live.space()
    crowd = [{"role": "user", "content": f"Heron {n}.", "metadata": {"n": n}} for n in range(3)]
    space.say(*crowd)
    theirs = other.note("The tax return is due.", metadata={"n": 9})
    only = {"metadata": {"n": {"gt": 5}}}
    assert space.recalled("heron", filter=only, limit=1, also=[other.name]) == [theirs]
    body = {"message": "Which heron did I see?", "filter": {"q": "ON 1"}, "mode": "search"}
    prompt = json.dumps(ok(space.request("POST", "/sessions/new/context", body))["messages"])
    assert [n for n in range(3) if f"Heron {n}" in prompt] == [1]


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ([], "a list of 1 to 100"),
        ([[1]], "a list of 1 to 100"),
        (list(range(101)), "a list of 1 to 100"),
        (None, "must be a string"),
        ({}, "gt, gte, lt and lte"),
        ({"city": "Rome"}, '"trip.city"'),
        ({"$gt": 1}, "gt, gte, lt and lte"),
        ({"gt": "3"}, "all be numbers"),
        ({"gt": True}, "all be numbers"),
        ({"gt": 1, "lt": "2024-03-01"}, "all be numbers"),
        ({"gt": "2024-13-01"}, "ISO 8601"),
    ],
)
def test_a_condition_that_cannot_be_met_is_refused_with_its_cause(live, wanted, cause):
    space, only = live.space(), {"metadata": {"k": wanted}}
    for field, response in [
        (
            "metadata.k",
            space.request("GET", "/memories", params={"metadata": json.dumps({"k": wanted})}),
        ),
        ("filter.metadata.k", space.request("POST", "/recall", {"query": "x", "filter": only})),
        ("filter.metadata.k", space.request("POST", "/forget", {"filter": only})),
    ]:
        assert (response.status_code, response.json()["field"]) == (422, field)
        assert cause in response.json()["detail"]
