import math
import os
import shutil
import signal
import struct
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace
from itertools import count
from pathlib import Path
from random import Random

import psutil
import pytest

from memory_service.domain.errors import UnavailableError
from memory_service.index import process
from memory_service.index.embedded import EmbeddedIndex
from memory_service.index.protocol import Search
from tests.index.samples import ANYTHING, COMMON, STAMP, fill, held, point, vector


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def index(folder):
    with closing(fill(EmbeddedIndex(folder), [point(1), point(2)])) as index:
        yield index


def engines(folder, parent=None):
    children = psutil.Process(parent).children()
    return [c for c in children if c.status() != "zombie" and str(folder) in c.cmdline()]


def contents(folder, pattern="*"):
    """The start of each file: they are sparse, and these tests write little."""
    for path in filter(Path.is_file, folder.rglob(pattern)):
        with path.open("rb") as file:
            yield file.read(1 << 16)


def run_elsewhere(folder, code):
    """Start another process that owns the index, and wait until it says that it is ready."""
    prelude = (
        "import sys, pathlib; from tests.index.samples import *\n"
        "from memory_service.index.embedded import EmbeddedIndex\n"
        "index = EmbeddedIndex(pathlib.Path(sys.argv[1]))\n"
        "def pause(): print('ready', flush=True); sys.stdin.readline()\n"
    )
    owner = subprocess.Popen(
        [sys.executable, "-c", prelude + code, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[2],
        start_new_session=True,
    )
    assert owner.stdout.readline() == b"ready\n"
    return owner


def test_closing_stops_the_engine_and_keeps_the_points(index, folder):
    index.close()

    assert engines(folder) == []
    with pytest.raises(UnavailableError, match="closed"):
        held(index)
    with closing(EmbeddedIndex(folder)) as reopened:
        assert (reopened.stamp(), held(reopened)) == (STAMP, {1, 2})


def test_nothing_acknowledged_is_lost_however_often_the_engine_is_killed(folder):
    random = Random(0)
    weights = {}
    with closing(fill(EmbeddedIndex(folder))) as index:
        for _ in range(6):
            killer = threading.Timer(random.random() / 20, engines(folder)[0].kill)
            killer.start()
            for embedded in (False, True):
                written = {
                    pk: random.uniform(1, 2)
                    for pk in range(*sorted(random.sample(range(1, 900), 2)))
                }
                index.upsert(
                    [
                        point(pk, keywords={COMMON: w}, embedded=embedded)
                        for pk, w in written.items()
                    ]
                )
                weights |= {pk: (weight, embedded) for pk, weight in written.items()}
            removed = random.sample(sorted(weights), len(weights) // 4)
            index.remove(removed)
            weights = {pk: each for pk, each in weights.items() if pk not in removed}
            killer.join()

            lists = [Search({COMMON: 1}, 999), Search(vector(0), 999)]
            sparse, dense = index.search([1], ANYTHING, lists)
            idf = math.log1p(0.5 / (len(weights) + 0.5))
            assert dict(zip(sparse.memories, sparse.scores / idf, strict=True)) == pytest.approx(
                {pk: weight for pk, (weight, _) in weights.items()}, rel=0.001
            )
            assert dict(zip(dense.memories, dense.scores, strict=True)) == pytest.approx(
                {pk: vector(0) @ vector(pk) for pk in weights if weights[pk][1]}, abs=0.01
            )


def test_a_replacement_survives_the_death_of_the_engine(index, folder):
    with index.replacement(STAMP) as writer:
        writer.upsert([point(3)])
        engines(folder)[0].kill()
        writer.upsert([point(4)])

    assert held(index) == {3, 4}


def test_an_engine_that_hangs_is_replaced(index, folder):
    line = index._engine._child._socket
    assert line.gettimeout() == process._TIMEOUT_SECONDS
    line.settimeout(0.2)  # for this engine alone, since a start can take any time
    engines(folder)[0].suspend()

    with pytest.raises(UnavailableError, match="does not answer"):
        held(index)
    assert held(index) == {1, 2}


def test_a_crash_in_mid_replacement_leaves_the_old_index_and_no_engine(index, folder):
    index.close()
    code = """
index.upsert([point(3)])
with index.replacement(STAMP) as writer:
    writer.upsert([point(9)])
    pause()
"""
    with run_elsewhere(folder, code) as owner:
        assert engines(folder, owner.pid)
        owner.kill()
        assert owner.stdout.read() == b""  # the engine shares the pipe, which ends when it does
    assert len(list(folder.glob("shard-*"))) == 2

    with closing(EmbeddedIndex(folder)) as reopened:
        assert held(reopened) == {1, 2, 3}
    assert len(list(folder.glob("shard-*"))) == 1


def test_ctrl_c_reaches_only_the_parent(folder):
    code = """
import signal
signal.signal(signal.SIGINT, lambda *_: None)
fill(index)
pause()
index.stamp()
pause()
"""
    with run_elsewhere(folder, code) as owner:
        before = engines(folder, owner.pid)
        os.killpg(owner.pid, signal.SIGINT)
        owner.stdin.write(b"\n")
        owner.stdin.flush()

        assert owner.stdout.readline() == b"ready\n"
        assert engines(folder, owner.pid) == before


def overwrite(pattern, content):
    def damage(folder):
        paths = [path for path in folder.rglob(pattern) if path.is_file()]
        assert paths
        for path in paths:
            path.write_bytes(content)

    return damage


def delete(pattern):
    return lambda folder: shutil.rmtree(next(folder.glob(pattern)))


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(shutil.rmtree, id="no folder"),
        pytest.param(delete("shard-*"), id="no shard"),
        pytest.param(overwrite("current.json", b'{"sha'), id="half a manifest"),
        pytest.param(overwrite("segment.json", b"\xff" * 99), id="garbled segment"),
        pytest.param(overwrite("*.mmap", b""), id="truncated vectors"),
    ],
)
def test_damage_is_noticed_at_start_and_a_replacement_mends_it(index, folder, damage):
    index.close()
    damage(folder)

    with closing(EmbeddedIndex(folder)) as reopened:
        assert reopened.stamp() is None
        assert held(fill(reopened, [point(3)])) == {3}
    assert len(list(folder.glob("shard-*"))) == 1


def test_a_sound_shard_that_has_lost_points_is_noticed(index, folder):
    [record] = folder.rglob("points")
    before_the_loss = record.read_bytes()
    index.remove([2])
    index.close()
    record.write_bytes(before_the_loss)

    with closing(EmbeddedIndex(folder)) as reopened:
        assert reopened.stamp() is None


def test_a_full_disk_is_not_taken_for_damage(index, folder, monkeypatch):
    [config] = folder.rglob("edge_config.json")
    aside = config.rename(folder / "aside")  # any failure will do
    monkeypatch.setattr(process, "_FULL_BELOW_BYTES", 2**80)

    with pytest.raises(UnavailableError, match="disk is full"):
        index.stamp()

    aside.rename(config)
    assert (index.stamp(), held(index)) == (STAMP, {1, 2})


@pytest.mark.parametrize(
    "damage",
    [shutil.rmtree, delete("shard-*"), overwrite("*.mmap", b"")],
    ids=["no folder", "no shard", "truncated vectors"],
)
def test_damage_is_noticed_while_in_use(index, folder, damage):
    damage(folder)

    assert index.stamp() is None
    assert held(fill(index, [point(3)])) == {3}


def test_compaction_takes_a_removed_points_bytes_out_of_the_files(folder):
    term = 0xC0FFEE11
    secret = point(99, keywords={COMMON: 1, term: 0.7654321})
    with closing(fill(EmbeddedIndex(folder), [secret])) as index:
        [vectors] = contents(folder, "chunk_0.mmap")
        quantised = vectors.rstrip(b"\0")[-STAMP.dimensions :]  # the canary's comes first
        traces = [quantised, struct.pack("<f", 0.7654321), struct.pack(">f", vector(99)[5])]
        index.upsert([point(1)])
        index.remove([99])
        before = b"".join(contents(folder))

        index.compact()

        after = b"".join(contents(folder))
        assert [(trace in before, trace in after) for trace in traces] == [(True, False)] * 3
        assert held(index) == {1}


def test_writes_during_a_compaction_are_kept(index, monkeypatch):
    expected = set(range(1, 1000))
    index.upsert([point(pk) for pk in expected])
    compaction = threading.Thread(target=index.compact)
    turn, turns, written = index._turn, count(1), threading.Event()

    def held_up_in_mid_copy():
        """However the threads are scheduled, it cannot end before two rounds have."""
        if threading.current_thread() is compaction and next(turns) == 5:
            written.wait(60)
        return turn()

    monkeypatch.setattr(index, "_turn", held_up_in_mid_copy)
    compaction.start()
    rounds = 0
    while compaction.is_alive() and rounds < 499:  # at 500, the two ends would meet
        rounds += 1
        index.remove([rounds, 1000 - rounds])
        index.upsert([point(1000 + rounds), replace(point(rounds), start=5)])
        expected = expected - {1000 - rounds} | {1000 + rounds}
        assert held(index) == expected
        if rounds == 2:
            written.set()

    compaction.join()
    assert rounds > 1
    assert held(index) == expected


def test_no_text_or_name_reaches_the_files(index, folder):
    word = "marzipan"
    fields = dict.fromkeys(["id", "text", "session", "name", "agent", "key"], word)
    index.upsert([point(3, metadata={word: word}, **fields)])

    assert not any(word.encode() in data for data in contents(folder))
