import copy
import shutil

import pytest

from memory_service.domain.errors import SetupError, UnavailableError
from memory_service.domain.filter import Filter
from memory_service.index.protocol import Search
from memory_service.language.embedders import Embedders
from memory_service.server.storage import INDEX_FOLDER, open_storage
from memory_service.store import jobs
from memory_service.text.keywords import passage_vector
from memory_service.worker.block_vectors import BlockVectors
from memory_service.worker.indexing import IndexJobs
from memory_service.worker.labelling import Labeller
from memory_service.worker.rebuild import Rebuilder
from tests.live import eventually, heads_embedder, ok, paired


def altered(embedder, **attributes):
    twin = copy.copy(embedder)
    vars(twin).update(attributes)
    return twin


def failing(*_):
    raise RuntimeError("quoting stored words")


def steps(live, embedder):
    labeller = Labeller(live.database, heads_embedder())
    embedders = paired(embedder)
    (keywords,), *_, (embed,) = IndexJobs(
        live.database, live.index, embedders, BlockVectors(embedders), labeller
    ).lanes()
    return keywords, embed


def indexed(live, embedder):
    [vector], _ = paired(embedder).passages(["x"])
    return live.index.search([1], Filter(), [Search(vector, 100)])[0].memories.tolist()


def test_a_text_that_the_embedder_fails_on_fails_alone_and_can_be_retried(
    start, embedder, database_url
):
    bad = {"kumquat"}

    def passages(texts):
        return (failing if any(w in t for w in bad for t in texts) else embedder.passages)(texts)

    space = start(embedder=altered(embedder, passages=passages), database_url=database_url).space()
    ids = space.say("I like apples.", "I grow a kumquat.", "I like pears.")
    status = space.get()
    assert (status["pending"], status["failed"]) == (0, 1)
    assert status["errors"] == ["embed: RuntimeError"]
    assert space.recalled("kumquat")[0] == ids[1]

    bad.clear()
    assert ok(space.request("POST", "/retry")) == {"retried": 1}
    eventually(lambda: space.get()["pending"] == 0)
    assert space.get()["failed"] == 0


def test_with_the_embedder_down_keywords_answer_in_any_script_and_say_so(start, embedder):
    space = start(embedder=altered(embedder, query=failing, passages=failing)).space()
    hangzhou = space.note("我下个月要去杭州出差")
    space.note("我喜欢喝茶")
    recalled = space.recall("杭州")
    assert [snippet["id"] for snippet in recalled["snippets"]] == [hangzhou]
    assert recalled["degraded"]


def test_a_job_that_kills_its_worker_is_given_up_and_the_next_completes(start, database_url):
    live = start(worker=False, database_url=database_url)
    space = live.space()
    space.note("Poison.", wait=False)
    for _ in range(3):
        with live.database.write() as tx:
            jobs.claim(tx, "keywords", limit=1, after_space=0)
            jobs.release_all(tx)
    good = space.note("A heron.", wait=False)
    live.runtime.worker.drain()
    assert (space.recalled("heron"), space.get()["failed"]) == ([good], 1)


def test_a_huge_text_and_a_bulk_import_take_turns_with_live_chat(start, embedder):
    live = start(worker=False)
    huge, bulk, chat = (live.space(name) for name in ("huge", "bulk", "chat"))
    huge.note("The job ran without incident, as it does each night. " * 38_000, wait=False)
    bulk.say(*[f"Old turn {number}" for number in range(1000)], wait=False)
    chat.say("I have just seen a heron.", wait=False)
    for step in steps(live, embedder):
        for _ in range(2):
            live.runtime.worker.work(step)
    assert [space.get()["pending"] > 0 for space in (huge, bulk, chat)] == [True, True, False]


def test_a_step_that_runs_out_of_budget_has_served_every_space_in_its_batch(start, embedder):
    live = start(worker=False)
    bulk, chat = live.space("bulk"), live.space("chat")
    bulk.say(*["One, two, three, four. " * 40] * 40, wait=False)
    chat.say("I have just seen a heron.", wait=False)
    for step in steps(live, embedder):
        live.runtime.worker.work(step)
    assert (bulk.get()["pending"] > 0, chat.get()["pending"]) == (True, 0)


def test_keywords_answer_before_anything_is_embedded(start, embedder):
    live = start(worker=False)
    space = live.space()
    note = space.note("Error E4711 again.", wait=False)
    live.runtime.worker.work(steps(live, embedder)[0])
    recalled = space.recall("E4711")
    assert ([s["id"] for s in recalled["snippets"]], recalled["pending"]) == ([note], 1)


def test_an_import_is_not_embedded_until_keywords_find_it_but_other_spaces_are(
    start, embedder, database_url
):
    live = start(worker=False, database_url=database_url)
    (keywords, embed), work = steps(live, embedder), live.runtime.worker.work
    bulk, chat = live.space("bulk"), live.space("chat")
    bulk.say("The first turn.", wait=False)
    chat.say("I have just seen a heron.", wait=False)
    work(keywords)
    bulk.say(*[f"Old turn {number}" for number in range(jobs.CROWD + 1)], wait=False)
    assert (work(embed), work(embed)) == (True, False)
    assert (bulk.get()["pending"], chat.get()["pending"]) == (jobs.CROWD + 2, 0)
    work(keywords)
    assert work(embed)
    assert bulk.get()["pending"] < jobs.CROWD


def test_a_short_text_is_one_point_until_its_passages_take_its_place(start, embedder):
    live = start(worker=False)
    text = "We drove to the coast and had lunch by the harbour. " * 8 + "Then came a heron."
    live.space().note(text, wait=False)

    def starts(word):
        [hits] = live.index.search([1], Filter(), [Search(passage_vector(word), 100)])
        return sorted(hits.starts.tolist())

    keywords, embed = steps(live, embedder)
    live.runtime.worker.work(keywords)
    assert (starts("harbour"), starts("heron")) == ([0], [0])
    live.runtime.worker.work(embed)
    cut = [span.start for span in paired(embedder).chunker.spans(text)]
    assert len(cut) > 1
    assert (starts(text), starts("heron")) == (cut, cut[-1:])


@pytest.mark.parametrize("lease_lapses", [False, True])
@pytest.mark.parametrize("path", ["/memories/n", ""])
def test_a_memory_erased_while_its_job_runs_leaves_no_vector(
    start, embedder, database_url, path, lease_lapses
):
    live = start(worker=False, database_url=database_url)
    space, worker = live.space(), live.runtime.worker

    def erasing_meanwhile(texts):
        space.erase(path, wait=False)
        if lease_lapses:
            with live.database.write() as tx:
                jobs.release_all(tx)
            worker.drain()
        return embedder.passages(texts)

    space.note("A heron.", id="n", wait=False)
    for step in steps(live, altered(embedder, passages=erasing_meanwhile)):
        worker.work(step)
    assert indexed(live, embedder) == [1]
    assert space.recalled("heron") == []
    worker.drain()
    assert indexed(live, embedder) == []


def test_a_stale_worker_cannot_overwrite_an_edit(start, embedder, database_url):
    live = start(worker=False, database_url=database_url)
    space, worker = live.space(), live.runtime.worker

    def overtaken(texts):
        with live.database.write() as tx:
            jobs.release_all(tx)
        ok(space.request("PATCH", "/memories/n", {"text": "A stork."}))
        worker.drain()
        return embedder.passages(texts)

    space.note("A heron.", id="n", wait=False)
    for step in steps(live, altered(embedder, passages=overtaken)):
        worker.work(step)
    assert sorted(indexed(live, embedder)) == [1, 2]  # the stale vector did land
    assert [s["text"] for s in space.recall("heron", raw=True)["snippets"]] == ["A stork."]
    worker.drain()
    assert indexed(live, embedder) == [2]


def test_while_the_index_is_down_writes_succeed_and_no_job_is_given_up(start, monkeypatch):
    def down(*_):
        raise UnavailableError("Qdrant is down.")

    live = start(worker=False)
    space = live.space()
    with monkeypatch.context() as outage:
        outage.setattr(live.index, "upsert", down)
        note = space.note("A heron.", wait=False)
        for _ in range(10):
            live.runtime.worker.drain()
    live.runtime.worker.drain()
    assert (space.recalled("heron"), space.get()["failed"]) == ([note], 0)


def garble(folder):
    for path in folder.rglob("*.json"):
        path.write_text("garbage")


@pytest.mark.parametrize("damage", [shutil.rmtree, garble])
def test_a_lost_index_is_rebuilt_and_counts_as_pending_from_the_start(start, database_url, damage):
    live = start(database_url=database_url)
    ids = live.space("s").say("A heron.", "A weir.")
    start.stop_all()
    damage(live.settings.data_dir / INDEX_FOLDER)

    live = start(worker=False, database_url=database_url)
    assert live.space("s").recall("heron")["pending"] == 2
    live.runtime.worker.drain()
    assert live.space("s").recalled("heron") == ids


def test_another_model_of_the_same_width_is_refused_until_reindex(start, embedder):
    live, other, shown = start(), altered(embedder, name="another/model"), []
    note = live.space("s").note("A heron.")
    start.stop_all()
    with pytest.raises(SetupError, match="memory-service reindex"):
        start(embedder=other)
    with open_storage(live.settings) as storage:
        Rebuilder(*storage, paired(other)).reindex(lambda *progress: shown.append(progress))
    recalled = start(embedder=other, worker=False).space("s").recall("a wading bird")
    assert ([s["id"] for s in recalled["snippets"]], recalled["pending"]) == ([note], 0)
    assert shown == [(1, 1)]


def test_an_index_with_only_the_chosen_models_vectors_is_rebuilt_unasked(start, embedder):
    live = start()
    note = live.space("s").note("A heron.")
    start.stop_all()
    with open_storage(live.settings) as storage:
        Rebuilder(*storage, Embedders(embedder, embedder)).reindex(lambda *_: None)
    live = start(worker=False)
    live.runtime.worker.drain()
    assert live.space("s").recalled("una garza") == [note]


def test_reindex_catches_up_with_what_changed_while_it_ran(start, embedder):
    live = start(worker=False)
    space = live.space()
    space.note("A heron.", id="old", wait=False)

    def meanwhile(done, _):
        if done == 1:
            space.erase("/memories/old", wait=False)
            space.note("A stork.", wait=False)
            live.runtime.worker.drain()

    Rebuilder(live.database, live.index, paired(embedder)).reindex(meanwhile)
    live.runtime.worker.drain()
    assert indexed(live, embedder) == [2]
