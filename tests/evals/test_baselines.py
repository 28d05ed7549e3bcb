from datetime import UTC, datetime

from evals.cases import Turn
from evals.systems.baselines import bm25, dense, window
from memory_service.inference.embedder import load_embedder
from memory_service.settings import Settings

TURNS = [
    Turn(id=str(day), time=datetime(2024, 1, day, tzinfo=UTC), text=text)
    for day, text in [
        (2, "The train to work was late."),
        (9, "My puppy chewed the sofa."),
        (5, "Work was slow, and I moved to Porto."),
        (5, "More work."),
    ]
]


def test_the_window_is_the_newest_turns_whatever_is_asked():
    assert window(TURNS)("Porto") == [1, 3, 2, 0]


def test_bm25_prefers_rare_words_then_short_turns_and_leaves_out_the_rest():
    assert bm25(TURNS)("working in Porto") == [2, 3, 0]


def test_dense_finds_a_paraphrase_and_embeds_a_history_once(tmp_path):
    settings = Settings()
    embedder = load_embedder(settings.embedding_model, settings.cache_dir)
    assert dense(embedder, tmp_path, TURNS)("Do I have a dog?")[0] == 1
    (cached,) = tmp_path.iterdir()
    written = cached.stat().st_mtime_ns

    assert dense(embedder, tmp_path, TURNS)("Do I have a dog?")[0] == 1
    assert cached.stat().st_mtime_ns == written

    cached.write_bytes(cached.read_bytes()[:200])
    assert dense(embedder, tmp_path, TURNS)("Do I have a dog?")[0] == 1
    assert dense(embedder, tmp_path, TURNS[::-1])("Do I have a dog?")[0] == 2
