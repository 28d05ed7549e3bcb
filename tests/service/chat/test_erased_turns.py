"""An erased or corrected turn stays so, whatever history is sent again."""

import json
import re

import pytest

from tests.chatting import assistant, dialogue, user
from tests.live import ok
from tests.service.chat.talking import TALK, Talk, named_or_not


def test_no_id_tombstone_or_audit_entry_is_the_same_for_the_same_erased_words(live):
    def traces():
        talk = Talk(live)
        talk.play(*TALK, session="s")
        talk.erase(talk.path_of(TALK[2]))
        entry = ok(live.http.get("/v1/audit?limit=1000"))["items"][-1]
        kept = f"{entry['target']} {talk.space.request('GET', '/export').text}"
        return set(re.findall(r"[0-9a-f]{16,}", kept))

    first, second = traces(), traces()
    assert len(first) > 5
    assert first.isdisjoint(second)


@pytest.mark.parametrize("written", ["by chat", "by the API"])
@pytest.mark.parametrize("change", ["erase", "edit"])
@pytest.mark.parametrize("place", [0, 2, 5])
def test_what_was_erased_or_edited_comes_back_through_no_history(talk, written, change, place):
    if written == "by chat":
        talk.play(*TALK, session="s")
    else:
        talk.space.say(*dialogue(*TALK), wait=False)
    if change == "erase":
        talk.erase(talk.path_of(TALK[place]))
    else:
        ok(talk.space.request("PATCH", talk.path_of(TALK[place]), {"text": "Withheld."}))
    talk.send(dialogue(*TALK, "Next."), "Fine.")
    kept = [*TALK[:place], *["Withheld."] * (change == "edit"), *TALK[place + 1 :]]
    assert talk.sessions == [[*kept, "Next.", "Fine."]]

    for session, lengths in (("s", (1, 3, 5)), (None, (3, 5)), ("other", ())):
        for n in lengths:
            talk.send(dialogue(*TALK[:n]), TALK[n], session=session)
        talk.send(dialogue(*TALK, "Next.")[max(place - 1, 0) :], "Fine.", session=session)
        talk.send(dialogue("Edited.", *TALK[1:], "Other."), "Fine.", session=session)
    assert TALK[place] not in talk.texts


def test_a_turn_that_was_corrected_twice_is_known_by_each_of_its_texts(talk):
    talk.play(*TALK[:4], session="s")
    path, versions = talk.path_of(TALK[2]), [TALK[2], "My seat is 44.", "I have a PIN."]
    for text in versions[1:]:
        ok(talk.space.request("PATCH", path, {"text": text}))
    for text in versions:
        talk.send(dialogue(*TALK[:2], text, TALK[3], "Next."), "Fine.", session="s")
    assert talk.sessions == [[*TALK[:2], versions[-1], TALK[3], "Next.", "Fine."]]


@pytest.mark.parametrize("again", [None, "s", "other"])
def test_words_that_were_erased_can_be_said_again(talk, again):
    texts = ["Yes please.", "Done.", "Thanks.", "Welcome."]
    talk.play(*texts, session="s")
    talk.erase("/sessions/s")
    talk.play(*texts, session=again)
    assert talk.sessions == [texts]


@named_or_not
def test_erased_words_can_be_said_again_later_in_their_conversation(talk, session):
    talk.play(*TALK[:4], session=session)
    for text in TALK[2:4]:
        talk.erase(talk.path_of(text))
    talk.send(dialogue(*TALK[:4], TALK[2]), TALK[3], session=session)
    assert talk.sessions == [list(TALK[:4])]


def test_an_answer_no_longer_names_its_question_once_that_is_erased(talk):
    talk.play(*TALK[:2])
    question = talk.space.listed()[0]["id"]
    by_follows = {"metadata": json.dumps({"follows": question})}
    assert [(m["text"], m["origin"]) for m in talk.space.listed(**by_follows)] == [
        (TALK[1], "chat")
    ]
    talk.erase(f"/memories/{question}")
    assert talk.space.listed(**by_follows) == []
    assert question not in talk.space.request("GET", "/export").text


@named_or_not
def test_an_erased_session_stays_erased_while_the_conversation_goes_on(talk, session):
    talk.play(*TALK, session="s")
    talk.erase("/sessions/s")
    talk.send(dialogue(*TALK[:3]), "So your PIN is 4471.", session=session)
    assert talk.sessions == []
    talk.send(dialogue(*TALK, "Next."), "Fine.", session=session)
    talk.send(dialogue(*TALK, "Next.", "Fine.", "I will."), "Good.", session=session)
    assert talk.sessions == [["Next.", "Fine.", "I will.", "Good."]]


@pytest.mark.parametrize("path", ["", "/sessions/s"])
def test_an_answer_is_dropped_if_its_question_was_erased_meanwhile(talk, path):
    exchange = talk.begin([user("My seat is 4471.")], session="s")
    talk.erase(path)
    talk.chat.finish(exchange.slot, assistant("4471, noted."))
    assert talk.sessions == []


def test_an_export_carries_what_was_stored_and_erased(live, talk):
    talk.play(*TALK)
    talk.erase(talk.path_of(TALK[2]))
    moved, lines = Talk(live), talk.space.request("GET", "/export").content
    ok(moved.space.request("POST", "/import", content=lines))
    moved.send(dialogue(*TALK, "Next."), "Fine.")
    assert moved.sessions == [[*TALK[:2], *TALK[3:], "Next.", "Fine."]]
