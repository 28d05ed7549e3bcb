"""What becomes of the reviewer's work when its sources are erased, corrected or expire."""

import pytest

from tests.live import FakeClock, ok
from tests.worker.reviewed import MARKER, found


def test_forgetting_a_subject_takes_what_was_written_from_it_for_good(reviewed, llm):
    reviewed.hear(f"I left {MARKER}.", found({"status": "Is single."}))
    reviewed.hear("She kept the cat.", found({"cat": f"{MARKER} has the cat."}), session="later")
    assert ok(reviewed.space.request("POST", "/forget", {"q": MARKER}))["count"] == 2
    llm.otherwise = found({"cat": f"{MARKER} has the cat."})
    reviewed.work()
    assert [memory["text"] for memory in reviewed.space.listed()] == ["She kept the cat."]
    assert reviewed.service.files_holding(f"{MARKER} has") == []


def test_erasing_a_turn_erases_all_that_came_of_it_and_no_more(begin, llm, database_url):
    reviewed = begin(database_url=database_url)
    notes = {"code": f"It is {MARKER}.", f"{MARKER}-gate": "It is green."}
    told = reviewed.hear(f"My code is {MARKER}.", found(notes, preferences=f"Uses {MARKER}."))
    notes = {"code": "It is secret.", "copy": f"There is a {MARKER}.", "pet": "A cat."}
    merged = f"It is {MARKER}, a secret.", f"Uses {MARKER}, and trains."
    reviewed.hear("A cat, and trains.", found(notes, preferences="Trains."), *merged, session="t")
    assert len(reviewed.notes()) == 4

    reviewed.space.erase(f"/memories/{told}", wait=False)
    assert (reviewed.notes(), reviewed.blocks()) == ({"pet": "A cat."}, {})
    reviewed.hear("Hello again.")
    assert MARKER not in llm.prompts[-1] + reviewed.export()
    assert reviewed.service.files_holding(MARKER) == []


@pytest.mark.parametrize("what", ["turn", "session", "space"])
def test_an_erasure_while_the_llm_writes_voids_its_work(begin, database_url, what):
    def erase_first(_request):
        path = {"turn": "/memories/told", "session": "/sessions/s", "space": ""}[what]
        reviewed.space.erase(path, wait=False)
        return found({"code": MARKER}, goals=MARKER)

    reviewed = begin(database_url=database_url)
    reviewed.hear({"role": "user", "content": MARKER, "id": "told"}, erase_first)
    assert MARKER not in reviewed.export()
    assert reviewed.service.files_holding(MARKER) == []


def test_an_earlier_source_erased_during_a_merge_voids_the_merge(begin, database_url):
    def erase_first(_request):
        reviewed.space.erase(f"/memories/{told}", wait=False)
        return f"{MARKER}, and a cat."

    reviewed = begin(database_url=database_url)
    told = reviewed.hear(MARKER, found({"pets": MARKER}))
    news = found({"pets": "A cat."})
    reviewed.hear("I have a cat.", news, erase_first, news)
    assert reviewed.notes() == {"pets": "A cat."}


@pytest.mark.parametrize("limit", ["time to live", "retention"])
def test_its_work_cannot_be_read_once_a_source_has_expired(begin, limit):
    clock, by_ttl = FakeClock(), limit == "time to live"
    reviewed = begin(clock=clock, retention_days=None if by_ttl else 10)
    ttl = {"ttl_seconds": 10 * 86_400} if by_ttl else {}
    reviewed.hear(MARKER, found({"pets": MARKER}, preferences=MARKER), **ttl)
    clock.advance(days=9)
    news = found({"pets": "A cat.", "home": "Porto."}, preferences="Trains.")
    reviewed.hear("More.", news, f"{MARKER}, a cat.", f"{MARKER}, trains.")
    assert MARKER in reviewed.notes()["pets"]
    clock.advance(days=2)
    assert (reviewed.notes(), reviewed.blocks()) == ({"home": "Porto."}, {})


def test_after_an_erasure_a_note_is_written_again_from_what_remains(begin, llm, database_url):
    reviewed = begin(database_url=database_url)
    llm.script(found({"pets": f"A cat called {MARKER}."}, preferences="Trains."))
    cat, name, _ = reviewed.space.say("A cat, trains.", f"It is {MARKER}.", "ok", wait=False)
    reviewed.work()
    reviewed.space.erase(f"/memories/{name}", wait=False)
    assert (reviewed.notes(), reviewed.blocks()) == ({}, {})

    llm.script(found({"pets": "A cat."}, preferences="Trains."))
    reviewed.work()
    assert (reviewed.notes(), reviewed.blocks()) == ({"pets": "A cat."}, {"preferences": "Trains."})
    assert (len(llm.prompts), MARKER in llm.prompts[-1]) == (2, False)
    assert cat in reviewed.sources()["pets"]
    assert reviewed.service.files_holding(MARKER) == []


def test_a_corrected_turn_is_read_again(reviewed, llm):
    told = reviewed.hear("I live in Porto.", found({"home": "Porto."}))
    llm.script(found({"home": "Braga."}))
    ok(reviewed.space.request("PATCH", f"/memories/{told}", {"text": "I live in Braga."}))
    reviewed.work()
    assert ("in Braga" in llm.prompts[-1], reviewed.notes()) == (True, {"home": "Braga."})


def test_a_note_that_a_person_erased_is_not_written_again(reviewed, llm):
    both = found({"pet": "A cat.", "home": "Porto."})
    llm.script(both, both)
    _, okay = reviewed.space.say("A cat, in Porto.", "ok", wait=False)
    reviewed.work()
    [home] = [n for n in reviewed.space.listed(kinds="semantic") if n["key"] == "home"]
    reviewed.space.erase(f"/memories/{home['id']}", wait=False)
    reviewed.space.erase(f"/memories/{okay}", wait=False)
    reviewed.work()
    assert reviewed.notes() == {"pet": "A cat."}
    reviewed.hear("I am still in Porto.", found({"home": "Porto."}))
    assert reviewed.notes() == {"pet": "A cat.", "home": "Porto."}


def test_retention_spares_what_a_person_edited_and_has_the_rest_written_again(begin, llm):
    reviewed = begin(clock=(clock := FakeClock()), retention_days=10)
    reviewed.hear(
        "Porto, a cat.", found({"home": "Porto.", "pets": "A cat."}, preferences="Trains.")
    )
    clock.advance(days=9)
    reviewed.hear("And a dog.", found({"pets": "A dog."}), "A cat and a dog.")
    ok(reviewed.space.request("PATCH", "/scratchpad/preferences", {"append": "Boats."}))
    clock.advance(days=2)
    llm.script(found({"pets": "A dog."}))
    reviewed.service.runtime.services.eraser.erasing.erase_expired()
    reviewed.work()
    assert reviewed.notes() == {"pets": "A dog."}
    assert reviewed.blocks() == {"preferences": "Trains.\nBoats."}
