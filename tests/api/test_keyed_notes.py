"""Which of the notes that share a key is in force."""

import json
from datetime import timedelta

import pytest

from memory_service.domain.memory import Draft
from memory_service.domain.times import to_iso, utc_now
from memory_service.store import writes
from memory_service.store.spaces import Spaces
from tests.live import ok

FUTURE = "2062-01-01T00:00:00Z"


def write(space, *notes):
    """Store notes under one key, and give the texts of those in force."""
    for text, fields in notes:
        space.note(text, key="k", wait=False, **fields)
    return [note["text"] for note in space.listed() if not note["superseded"]]


def test_a_fact_does_not_switch_off_a_rule(space):
    rule = {"kind": "procedural"}
    assert write(space, ("Be brief.", rule), ("Likes it short.", {})) == [
        "Be brief.",
        "Likes it short.",
    ]
    prompt = ok(space.request("POST", "/sessions/s/context", {"message": "Hello."}))
    assert "Be brief." in json.dumps(prompt["messages"])
    assert write(space, ("Likes it long.", {"kind": "episodic"})) == ["Be brief.", "Likes it long."]
    assert write(space, ("Be thorough.", rule)) == ["Be thorough."]


@pytest.mark.parametrize("blank", [" ", "\n\t", "\u200b\u00a0"])
def test_a_blank_note_hides_nothing(live, blank):
    space = live.space()
    old, newer = ({"created_at": f"{year}-01-01T00:00:00Z"} for year in (2020, 2021))
    assert "Lives in Graz." in write(space, ("Lives in Graz.", old | {"id": "n"}), (blank, {}))
    assert space.request("PATCH", "/memories/n", {"text": blank}).status_code == 422
    assert write(space, ("Lives in Linz.", newer)) == [blank, "Lives in Linz."]


def test_a_note_dated_in_the_future_neither_hides_a_fact_nor_outlasts_its_correction(space):
    last_week = {"created_at": to_iso(utc_now() - timedelta(days=7))}
    mistake = "Lives in Linz.", {"created_at": FUTURE}
    assert write(space, mistake, ("Lives in Graz.", last_week)) == ["Lives in Graz."]
    assert write(space, mistake, mistake) == ["Lives in Graz.", "Lives in Linz."]
    assert write(space, ("Lives in Wels.", {})) == ["Lives in Wels."]


def test_a_clock_that_is_a_little_ahead_does_not_win_for_that_long(space):
    ahead = {"created_at": to_iso(utc_now() + timedelta(hours=9))}
    assert write(space, ("Graz.", {}), ("Linz.", ahead)) == ["Linz."]
    assert write(space, ("Wels.", {})) == ["Wels."]


@pytest.mark.parametrize("database_url", [None])
def test_a_write_does_no_more_work_after_two_thousand_notes_with_its_key(database):
    def steps_of_a_write():
        steps = []
        with database.write() as tx:
            driver = tx.connection.connection.driver_connection
            driver.set_progress_handler(lambda: steps.append(1), 10)
            writes.add(tx, Spaces().find_or_create(tx, "s"), [note])
            driver.set_progress_handler(None, 0)
        return len(steps)

    note = Draft(kind="semantic", text="A count.", key="k")
    steps_of_a_write()
    early = steps_of_a_write()
    with database.write() as tx:
        writes.add(tx, Spaces().find(tx, "s"), [note] * 2000)
    assert steps_of_a_write() <= 1.2 * early
