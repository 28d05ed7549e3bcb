"""What both adapters promise. MEMORY_TEST_QDRANT_URL adds a real server to the two local runs."""

import math
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qdrant_client import QdrantClient

from memory_service.domain.errors import UnavailableError
from memory_service.domain.filter import Filter
from memory_service.domain.memory import KINDS
from memory_service.domain.metadata import AnyOf
from memory_service.index.embedded import EmbeddedIndex
from memory_service.index.protocol import Search
from memory_service.index.remote import RemoteIndex
from tests.index.samples import ANYTHING, COMMON, NOON, STAMP, fill, held, point, vector

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")

SERVER = os.environ.get("MEMORY_TEST_QDRANT_URL")
THREAD_SAFE = ["embedded", "server"] if SERVER else ["embedded"]


@pytest.fixture(params=[*THREAD_SAFE, "local mode"])
def blank(request, tmp_path):
    alias = f"test-{uuid4().hex}"
    if request.param == "embedded":
        adapter = EmbeddedIndex(tmp_path / "index")
    else:
        url, shards = (SERVER, 2) if request.param == "server" else (":memory:", 1)
        adapter = RemoteIndex(url, None, alias, shards=shards, replicas=1, model=STAMP.model)
    with closing(adapter):
        yield adapter
    if request.param == "server":
        with closing(QdrantClient(SERVER)) as client:
            for collection in client.get_collections().collections:
                if collection.name.startswith(alias):
                    client.delete_collection(collection.name)


@pytest.fixture
def index(blank):
    return fill(blank)


def test_nothing_works_until_an_index_is_built(blank):
    assert blank.stamp() is None
    for use in (
        lambda: held(blank),
        lambda: blank.upsert([point(1)]),
        lambda: blank.remove([1]),
        lambda: blank.remove_space(1),
    ):
        with pytest.raises(UnavailableError):
            use()
    assert fill(blank).stamp() == STAMP
    assert held(blank) == set()


def test_each_list_is_ranked_and_cut_to_its_limit(index):
    index.upsert([point(pk, keywords={COMMON: pk, 100 + pk: 1}) for pk in range(1, 301)])
    lists = [Search(vector(42), 5), Search({COMMON: 1}, 3), Search({109: 1}, 9), Search({}, 9)]

    dense, common, rare, empty = index.search([1], ANYTHING, lists)

    assert (dense.memories[0], len(dense.memories)) == (42, 5)
    assert dense.scores == pytest.approx([vector(42) @ vector(m) for m in dense.memories], abs=0.01)
    assert list(dense.scores) == sorted(dense.scores, reverse=True)
    assert list(common.memories) == [300, 299, 298]
    assert list(rare.memories) == [9]
    assert len(empty.memories) == 0


def test_the_largest_ids_come_back_whole(index):
    pk, start, term = 2**39 - 1, 2**24 - 1, 2**32 - 1
    index.upsert([point(pk, start=each, keywords={term: 1}) for each in (start, 0)])

    [hits] = index.search([1], ANYTHING, [Search({term: 1}, 5)])

    assert (list(hits.memories), list(hits.starts)) == ([pk, pk], [0, start])


def test_a_point_is_found_by_keyword_before_it_is_embedded(index):
    lists = [Search({COMMON: 1}, 5), Search(vector(1), 5)]
    index.upsert([point(1, embedded=False), point(2, keywords={}, embedded=False)])
    assert [list(hits.memories) for hits in index.search([1], ANYTHING, lists)] == [[1], []]

    index.upsert([point(1)])
    assert [list(hits.memories) for hits in index.search([1], ANYTHING, lists)] == [[1], [1]]


def test_a_list_of_statements_holds_nothing_else(index):
    index.upsert([replace(point(pk), is_statement=pk % 2 == 0) for pk in range(1, 7)])
    lists = [Search(vector(1), 9, only_statements=True), Search(vector(1), 9)]

    statements, everything = index.search([1], ANYTHING, lists)

    assert (sorted(statements.memories), len(everything.memories)) == ([2, 4, 6], 6)


def test_a_search_sees_only_its_spaces(index):
    index.upsert([point(1, space=1), point(2, space=2), point(3, space=11)])

    assert held(index, [1]) == {1}
    assert held(index, [2, 11]) == {2, 3}
    assert held(index, [4]) == held(index, []) == set()


@pytest.mark.parametrize("blank", ["embedded", "local mode"], indirect=True)  # IDF is per shard
def test_a_word_is_as_rare_as_it_is_in_the_searched_spaces(index):
    index.upsert([point(1, keywords={5: 1}, role="user"), point(2), point(3), point(4)])
    index.upsert([point(pk, space=2, keywords={5: 1}) for pk in range(10, 30)])

    [hits] = index.search([1], Filter(roles=("user",)), [Search({5: 1}, 5)])

    assert hits.scores == pytest.approx([math.log(1 + (4 - 1 + 0.5) / (1 + 0.5))])


def test_removal_takes_every_passage_and_nothing_else(index):
    index.upsert([point(1, start=start) for start in range(250)])
    index.upsert([point(pk) for pk in range(2, 200)])

    index.remove([])
    index.remove({1, 999, *range(3, 200)})

    assert held(index) == {2}


def test_removing_a_space_takes_its_scratchpad_too(index):
    index.upsert([point(pk) for pk in range(3, 300)])
    index.upsert([point(1, kind="scratchpad"), point(2, space=2)])

    index.remove_space(1)

    assert held(index, [1, 2], Filter(blocks=("m1",))) == {2}


def test_a_replacement_takes_over_only_when_it_is_complete(index):
    index.upsert([point(1)])
    with index.replacement(replace(STAMP, epoch="second")) as writer:
        writer.upsert([point(2)])
        assert (index.stamp(), held(index)) == (STAMP, {1})

    assert (index.stamp().epoch, held(index)) == ("second", {2})


def test_a_failed_replacement_changes_nothing(index):
    index.upsert([point(1)])

    with pytest.raises(ValueError, match="8 numbers"):
        fill(index, [point(2)], replace(STAMP, dimensions=8))

    assert (index.stamp(), held(index)) == (STAMP, {1})


def test_compaction_keeps_what_is_live(index):
    index.upsert([point(pk, session=f"s{pk % 2}") for pk in range(1, 300)])
    index.remove([1, 2])

    index.compact()

    assert index.stamp() == STAMP
    assert held(index, only=Filter(session="s1")) == set(range(3, 300, 2))


def test_a_batch_with_a_harmful_vector_is_refused_whole(index):
    for change, complaint in [
        ({"dense": np.full(32, np.nan, np.float32)}, "finite"),
        ({"dense": np.zeros(32, np.float32)}, "unit length"),
        ({"dense": vector(1, 31)}, "32 numbers"),
        ({"keywords": {1: math.nan}}, "finite"),
        ({"keywords": {1: 1e39}}, "finite"),
        ({"keywords": {-1: 1}}, "32-bit"),
        ({"keywords": {2**32: 1}}, "32-bit"),
    ]:
        with pytest.raises(ValueError, match=complaint):
            index.upsert([*map(point, range(2, 100)), replace(point(1), **change)])
        with pytest.raises(ValueError, match=complaint):
            index.search([1], ANYTHING, [Search(*change.values(), 5)])
    with pytest.raises(ValueError, match="out of range"):
        index.upsert([point(1, start=2**24)])

    assert held(index) == set()


@pytest.mark.parametrize("blank", THREAD_SAFE, indirect=True)
def test_threads_can_share_the_index(index):
    def work(space):
        pks = range(space * 1000, space * 1000 + 150)
        index.upsert([point(pk, space=space) for pk in pks])
        index.compact()
        index.remove(pks[100:])
        return held(index, [space]) == set(pks[:100])

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(work, range(1, 4)))


def admits(only, memory):
    def has(name, wanted):
        value = memory.metadata.get(name)
        values = value if isinstance(value, list) else [value]
        typed = [(isinstance(each, bool), each) for each in wanted.values]
        return any((isinstance(each, bool), each) in typed for each in values)

    return all(
        [
            memory.id in only.blocks if memory.kind == "scratchpad" else memory.kind in only.kinds,
            only.session in (None, memory.session),
            only.exclude_session is None or only.exclude_session != memory.session,
            only.agent in (None, memory.agent),
            only.memory in (None, memory.id),
            only.pks is None or memory.pk in only.pks,
            only.roles is None or memory.role in only.roles,
            only.since is None or memory.created_at >= only.since,
            only.until is None or memory.created_at <= only.until,
            all(has(name, wanted) for name, wanted in only.metadata.items()),
            only.window is None
            or memory.seq is None
            or not (memory.session == only.window[0] and memory.seq >= only.window[1]),
        ]
    )


NAMES = ["a", "A", "b"]
ROLES = ["user", "assistant", "tool"]
VALUES = ["1", 1, 1.0, True, 2.5]
TIMES = [NOON + timedelta(microseconds=step) for step in range(3)]


def varied_points():
    random = np.random.default_rng(0)

    def pick(options):
        return options[random.integers(len(options))]

    for pk in range(1, 121):
        kind = pick(["message", "message", *KINDS, "scratchpad"])
        turn = {"role": pick(ROLES), "seq": pick([1, 2, 3])} if kind == "message" else {}
        yield point(
            pk,
            space=pick([1, 1, 2]),
            id=pick(NAMES),
            kind=kind,
            session=pick(NAMES if turn else [None, *NAMES]),
            agent=pick([None, *NAMES]),
            created_at=pick(TIMES),
            metadata={pick(NAMES): pick([*VALUES, VALUES[:2], None]) for _ in range(3)},
            **turn,
        )


def some_of(options):
    return st.lists(st.sampled_from(options), unique=True).map(tuple)


@st.composite
def filters(draw):
    names = st.sampled_from(NAMES)
    fields = {
        **dict.fromkeys(["session", "exclude_session", "agent", "memory"], names),
        **dict.fromkeys(["since", "until"], st.sampled_from(TIMES)),
        "kinds": some_of(KINDS),
        "roles": some_of(ROLES),
        "blocks": some_of(NAMES),
        "metadata": st.dictionaries(names, some_of(VALUES).map(AnyOf), max_size=2),
        "pks": some_of(range(1, 121)),
        "window": st.tuples(names, st.integers(0, 4)),
    }
    chosen = draw(st.lists(st.sampled_from(list(fields)), max_size=3, unique=True))
    return Filter(**{name: draw(fields[name]) for name in chosen})


def test_a_filter_admits_exactly_what_it_describes(index):
    points = list(varied_points())
    index.upsert(points)

    @settings(derandomize=True, deadline=None, max_examples=100)
    @given(filters(), st.sampled_from([[1], [1, 2]]))
    def check(only, spaces):
        expected = {p.memory.pk for p in points if p.space in spaces and admits(only, p.memory)}
        assert held(index, spaces, only) == expected

    check()
