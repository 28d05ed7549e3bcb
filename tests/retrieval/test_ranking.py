"""Ranking, through the real service and the real models."""

import json
import threading
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from memory_service.domain.errors import SetupError, UnavailableError
from memory_service.domain.filter import Filter
from memory_service.domain.recall import Query
from memory_service.inference.reranker import Reranker
from memory_service.retrieval.query_vector import QueryEmbedder
from memory_service.retrieval.scorer import BUILT_IN, load_scorer
from memory_service.retrieval.signals import SIGNALS
from memory_service.service.keys import ANYONE
from memory_service.service.recall import Recall
from memory_service.store.spaces import Spaces
from tests.live import FakeClock, eventually, paired

CHATTER = [
    "The train was late again this morning.",
    "I repotted the ferns on the balcony.",
    "We watched a film about whales.",
    "My brother is learning the trumpet.",
    "The bakery on the corner has closed.",
    "I need a new pair of gloves.",
    "It rained for the whole weekend.",
    "Our neighbour's cat visits every day.",
    "I finished the crossword in ten minutes.",
    "The printer has run out of ink.",
    "I booked a haircut for Thursday.",
    "We painted the hallway green.",
]


def turn(text, **fields):
    return {"role": "user", "content": text, **fields}


def search(service, space, query, embedder, reranker=None, weights=None):
    parts = QueryEmbedder(paired(embedder)), load_scorer(weights), reranker, None
    recall = Recall(service.database, Spaces(), service.index, *parts)
    with service.database.read() as tx:
        scope = recall.read_scope(tx, ANYONE.reading(space.name), ())
    return recall.search(scope, [query])[0]


@pytest.fixture
def chat(live):
    space = live.space()
    space.say(*CHATTER, session="chatter")
    return space


def test_an_answer_is_found_by_the_question_before_it(space):
    space.say(*CHATTER, session="chatter")
    asked = {"role": "assistant", "content": "Where did you go to university?"}
    _, answer = space.say(asked, "Leeds, class of 2009.")
    assert answer in space.recalled("Which university did I attend?", limit=2)


def test_a_neighbour_obeys_the_filter_and_erasure(space):
    asked, answer, erased = space.say(
        "Which wine goes with fish?", {"role": "assistant", "content": "Albariño."}, "Thanks a lot."
    )
    space.erase(f"/memories/{erased}", wait=True)
    assert set(space.recalled("wine with fish")) == {asked, answer}
    assert space.recalled("wine with fish", filter={"roles": ["user"]}) == [asked]


@pytest.mark.parametrize("who", ["Ann", "Bob"])
def test_the_speaker_that_is_named_comes_first(chat, who):
    said = {"Ann": "I work as a dentist, Bob.", "Bob": "I work as a pilot, Ann."}
    ids = {name: chat.say(turn(text, name=name), session=name)[0] for name, text in said.items()}
    assert chat.recalled(f"What does {who} do for work?")[0] == ids[who]


def test_a_note_about_a_speaker_ranks_with_their_turns(live):
    space = live.space()
    space.say(*(turn(text, name="Ann") for text in CHATTER))
    note = space.note("Ann is allergic to penicillin.")
    assert space.recalled("Which medicine must Ann avoid?")[0] == note


def test_a_date_picks_among_more_like_turns_than_a_list_holds(live):
    space = live.space()
    lunches = [
        turn(f"I had lunch with client {n}.", created_at=1_700_000_000 + n * 86_400)
        for n in range(150)
    ]
    ids = space.say(*lunches)
    assert ids[120] in space.recalled("Who did I eat with on 13 March 2024?", limit=5)
    assert ids[20] in space.recalled("Who did I eat with yesterday?", now="2023-12-05", limit=5)
    early = space.recalled("Lunch on 13 March 2024", filter={"until": "2023-11-20"})
    assert set() < set(early) <= set(ids[:6])


def test_a_changed_fact_gives_both_statements(chat):
    [old] = chat.say(turn("I drive a Fiat.", created_at="2024-01-05"), session="a")
    [new] = chat.say(turn("I sold it and bought a Kia.", created_at="2024-02-05"), session="b")
    assert set(chat.recalled("What car do I drive?", limit=3)) >= {old, new}


def test_the_latest_of_many_statements_is_quoted(live):
    space = live.space()
    for month in range(1, 13):
        stated = turn(f"My rent is {900 + month} euros a month.", created_at=f"2023-{month:02}-01")
        space.say(stated, session=str(month), wait=False)
    latest = turn("The landlord put the rent up to 1,050.", created_at="2024-06-01")
    [new] = space.say(latest, session="last")
    eventually(lambda: not space.get()["pending"])
    assert new in space.recalled("How much is my rent a month?", limit=5)


def test_an_identifier_is_told_from_its_near_misses(chat):
    codes = [f"ERR_POOL_{n}" for n in range(4100, 4120)]
    ids = chat.say(*({"role": "tool", "content": f"worker failed: {code}"} for code in codes))
    assert chat.recalled("What was ERR_POOL_4113?")[0] == ids[13]


def test_the_middle_of_a_long_text_is_quoted(space):
    filler = " ".join(CHATTER * 3)
    space.note(f"{filler} The safe's combination is 41-17-93. {filler}")
    context = space.recall("How do I open the safe?")["context"]
    assert "41-17-93" in context
    assert len(context) < len(filler)


def test_a_posted_back_block_is_never_quoted(chat):
    block = chat.recall("trumpet", limit=1)["context"]
    chat.say(f"Here is what you knew.\n{block}\nHe now plays the tuba too.")
    context = chat.recall("What does my brother play?", limit=20)["context"]
    assert (context.count("trumpet"), context.count("tuba")) == (1, 1)


def test_repeats_are_quoted_once_as_the_latest_and_crowd_nothing_out(live):
    space = live.space()
    [other] = space.say("My daughter prefers green tea to coffee.", session="other")
    repeats = space.say(*["I like tea."] * 130)
    assert sorted(space.recalled("I like tea")) == sorted([other, repeats[-1]])


def test_expired_memories_that_are_still_indexed_crowd_nothing_out(start):
    service = start(worker=False, clock=(clock := FakeClock()))
    space = service.space()
    space.say(*(f"Parking ticket {n}" for n in range(110)), ttl_seconds=60, wait=False)
    kept = space.note("I was fined for leaving the car on the pavement.", wait=False)
    service.runtime.worker.drain()
    clock.ahead = timedelta(minutes=5)
    assert space.recalled("parking ticket") == [kept]


def test_a_large_limit_is_filled(live):
    space = live.space()
    space.say(*(f"Item {n}" for n in range(210)))
    assert len(space.recalled("groceries", limit=200, max_tokens=20_000)) == 200


def test_scores_fall_in_order_and_min_score_keeps_out_the_unrelated(chat):
    [fact] = chat.say("I live in Porto.")
    scores = [snippet["score"] for snippet in chat.recall("Where do I live?")["snippets"]]
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] < scores[0] <= 1
    assert chat.recalled("Where do I live?", min_score=0.5)[0] == fact
    assert chat.recalled("What is the boiling point of tungsten?", min_score=0.5) == []


def test_explain_shares_out_the_rank(chat):
    shares = chat.recall("Who plays the trumpet?", explain=True)["snippets"][0]["explain"]
    assert shares.keys() <= SIGNALS.keys()
    assert shares["meaning"] > 0
    assert sum(map(abs, shares.values())) == pytest.approx(1, abs=0.01)


class Broken:
    """The embedder, with a model that raises."""

    def __init__(self, embedder):
        self.__dict__ |= vars(embedder)

    def query(self, text):
        raise RuntimeError("out of memory")

    passages = query


def test_keywords_answer_while_the_embedder_is_down(live, chat, embedder):
    ranking = search(live, chat, Query(text="trumpet"), Broken(embedder))
    assert (ranking.found[0].passage, ranking.degraded) == (CHATTER[3], ("embedder",))
    with pytest.raises(UnavailableError, match="embedder"):
        search(live, chat, Query(text="🎺?"), Broken(embedder))


def test_a_memory_with_no_vector_yet_ranks_fairly(start, embedder, monkeypatch):
    service = start(worker=False)
    space = service.space()
    space.say(*CHATTER, "I lost the key of my locker.", "The gym was busy.", wait=False)
    service.runtime.worker.drain()
    space.recall("warm up")
    monkeypatch.setattr(embedder, "passages", Broken(embedder).passages)
    [fresh] = space.say("My gym locker code is 4471.", session="new", wait=False)
    service.runtime.worker.drain()
    assert space.recalled("gym locker code", min_score=0.5)[0] == fresh


def test_thorough_adds_the_rerankers_verdict(chat):
    def thorough():
        answer = chat.recall("Which instrument is in my family?", effort="thorough", explain=True)
        return not answer["degraded"] and answer

    best = eventually(thorough, seconds=300)["snippets"][0]  # the first use may export the model
    assert best["explain"]["reranker"] > 0
    assert chat.get(f"/memories/{best['id']}")["text"] == CHATTER[3]


def test_the_reranker_reads_a_reply_with_its_question_unless_that_is_filtered_out(live, embedder):
    space, read = live.space(), []
    asked = turn("Where did you move to?", role="assistant")
    space.say(asked, turn("I chose Porto.", name="Ines"))

    def scores(_, passages):
        read.append(set(passages))
        return np.zeros(len(passages))

    for only in (Filter(), Filter(roles=("user",))):
        query = Query(text="Where does Ines live?", effort="thorough", filter=only)
        search(live, space, query, embedder, SimpleNamespace(scores=scores))
    assert read == [
        {"Where did you move to?", "Ines chose Porto. (After: Where did you move to?)"},
        {"Ines chose Porto."},
    ]


def test_a_slow_reranker_leaves_the_fast_order(live, chat, embedder, tmp_path):
    release = threading.Event()

    class Stuck(Reranker):
        def load(self):
            release.wait()

    fast = search(live, chat, Query(text="pets"), embedder)
    reranker = Stuck("any", tmp_path, deadline=0.05)
    slow = search(live, chat, Query(text="pets", effort="thorough"), embedder, reranker)
    release.set()
    assert (slow.found, slow.degraded) == (fast.found, ("reranker",))


def test_other_weights_change_the_order(live, chat, embedder, tmp_path):
    path = tmp_path / "weights.json"
    path.write_text(
        json.dumps(json.loads(BUILT_IN.read_text()) | {"signals": {"meaning": [-1] * 3}})
    )
    ranking = search(live, chat, Query(text="trumpet"), embedder, weights=path)
    assert CHATTER[3] not in [found.passage for found in ranking.found]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"signals": {"luck": [1] * 3}}, "luck"),
        ({"reranker": "much"}, "reranker"),
        (None, "No such"),
    ],
)
def test_bad_weights_are_refused_with_the_cause(tmp_path, change, cause):
    path = tmp_path / "weights.json"
    if change:
        path.write_text(json.dumps(json.loads(BUILT_IN.read_text()) | change))
    with pytest.raises(SetupError, match=cause):
        load_scorer(path)


def test_every_signal_has_a_built_in_weight():
    assert list(load_scorer().signals) == list(SIGNALS)
