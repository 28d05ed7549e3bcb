import random
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from memory_service.domain.errors import UnavailableError
from memory_service.domain.memory import Draft
from memory_service.store import erasure, writes
from memory_service.store.database import Database
from memory_service.store.migrations import migrate
from memory_service.store.spaces import Spaces


def note(words):
    return Draft(kind="semantic", text=words)


def turn_with_original(words):
    return Draft(kind="message", session="s", role="user", text="", original={"image": words})


@pytest.mark.parametrize(("seed", "draft"), [(0, note), (1, note), (2, turn_with_original)])
def test_after_random_writes_and_erasures_the_file_holds_exactly_the_live_texts(
    tmp_path, seed, draft
):
    """With plain DELETE and `secure_delete`, a few texts survive a run of this size."""
    chance, live = random.Random(seed), {}
    with closing(Database.sqlite(tmp_path / "memory.db")) as database:
        migrate(database)
        for turn in range(60):
            marks = [f"MK{turn:03}{number:03}Z" for number in range(100)]
            sizes = [10, 40, 100, 300, 900, 5000]
            drafts = [draft(m + "é" * chance.choice(sizes)) for m in marks]
            with database.write() as tx:
                space = Spaces().find_or_create(tx, "s")
                live |= zip((m.pk for m in writes.add(tx, space, drafts)), marks, strict=True)
                doomed = chance.sample(sorted(live), 70)
                erasure.erase(tx, space, doomed)
            live = {pk: mark for pk, mark in live.items() if pk not in doomed}
            if turn == 20:
                database.vacuum()
        database.scrub()
        files = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert {mark.decode() for mark in re.findall(rb"MK\d{6}Z", files)} == set(live.values())


def test_a_scrub_that_a_long_read_holds_up_never_makes_a_write_wait(tmp_path, monkeypatch):
    monkeypatch.setattr("memory_service.store.database._SCRUB_MILLISECONDS", 1)
    with closing(Database.sqlite(tmp_path / "memory.db")) as database:
        migrate(database)
        with database.read() as reading, ThreadPoolExecutor(1) as pool:
            Spaces().find(reading, "ann")
            with database.write() as tx:
                Spaces().find_or_create(tx, "ann")
            with database.write():  # the scrub would wait for this, if it asked for the lock
                assert isinstance(pool.submit(database.scrub).exception(20), UnavailableError)
        database.scrub()
        assert (tmp_path / "memory.db-wal").stat().st_size == 0
