"""Each turn is stored once, whatever the client does with its history."""

from concurrent.futures import ThreadPoolExecutor
from threading import current_thread, main_thread

import pytest
import sqlalchemy as sa

from memory_service.domain.memory import Draft
from memory_service.store import writes
from memory_service.store.spaces import Spaces
from tests.chatting import assistant, dialogue, user
from tests.service.chat.talking import CLOCK, TALK, named_or_not


@named_or_not
@pytest.mark.parametrize("window", [None, 2, 3, 4])
def test_a_whole_history_or_a_window_of_it_continues_its_session(talk, session, window):
    texts = [*TALK, "Yes.", "OK.", "Yes.", "Sure?", "Yes.", "OK.", "Bye.", "OK."]
    talk.play(*texts, window=window, session=session)
    assert talk.sessions == [texts]


def test_a_client_may_send_only_the_new_turn_and_may_repeat_itself(talk):
    texts = ["Tell a story.", "Once...", "Go on.", "Then...", "Go on.", "Then..."]
    talk.play(*texts, window=1, session="s")
    talk.send([user("Go on.")], "Then...", session="s", retry=True)
    assert talk.sessions == [texts]


@named_or_not
def test_the_same_words_on_every_turn_are_all_kept(talk, session):
    talk.play(*["Go on.", "OK."] * 25, session=session)
    assert talk.sessions == [["Go on.", "OK."] * 25]


def test_a_system_prompt_may_change_and_is_not_stored(talk):
    for n in (1, 3, 5):
        system = {"role": "system", "content": f"It is {n} o'clock."}
        talk.send([system, *dialogue(*TALK[:n])], TALK[n])
    assert talk.sessions == [list(TALK)]


def test_an_answer_that_comes_back_serialised_afresh_is_the_same_turn(talk):
    def calling(content, call_id, arguments):
        call = {"id": call_id, "function": {"name": "add", "arguments": arguments}}
        return assistant(content, tool_calls=[call])

    talk.send([user("Add.")], calling("<think>Hm.</think>\nI will  add.\n", "a", '{"x":1,"y":"é"}'))
    back = calling([{"type": "text", "text": "I will add."}], "b", '{"y": "\\u00e9", "x": 1}')
    result = {"role": "tool", "tool_call_id": "b", "content": "3"}
    talk.send([user("Add."), {**back, "name": "bot", "refusal": None}, result], "Three.")
    assert [len(texts) for texts in talk.sessions] == [4]


def test_a_client_may_shorten_old_results(talk):
    call = assistant(None, tool_calls=[{"id": "a", "function": {"name": "f", "arguments": "{}"}}])
    result = {"role": "tool", "tool_call_id": "a", "content": "A long page."}
    talk.send([user("Read."), call, result], "Read it.")
    talk.send([user("Read."), call, result | {"content": "[cut]"}, assistant("Read it.")], "More.")
    assert talk.sessions == [["Read.", "f({})", "A long page.", "Read it.", "More."]]


@named_or_not
def test_retries_store_nothing_more(talk, session):
    for n in (1, 3, 5):
        for answer in (None, None, TALK[n], TALK[n]):
            talk.send(dialogue(*TALK[:n]), answer, session=session)
    assert talk.sessions == [list(TALK)]


@named_or_not
def test_a_regenerated_answer_is_kept_beside_the_first(talk, session):
    talk.play(*TALK[:4], session=session)
    talk.send(dialogue(*TALK[:3]), "Do not share it.", session=session)
    talk.send(dialogue(*TALK[:3], "Do not share it.", "I will not."), "Good.", session=session)

    assert talk.sessions == [[*TALK[:4], "Do not share it.", "I will not.", "Good."]]
    question, *answers = talk.space.listed()[2:5]
    assert [answer["metadata"] for answer in answers] == [{"follows": question["id"]}] * 2


@named_or_not
@pytest.mark.parametrize("place", [0, 2, 4])
def test_an_edit_stores_only_its_branch(talk, session, place):
    talk.play(*TALK, session=session)
    branch = ["Edited.", "I see.", "And then?", "That is all."]
    for n, retry in ((1, False), (1, True), (3, False)):
        talk.send(dialogue(*TALK[:place], *branch[:n]), branch[n], session=session, retry=retry)
    talk.send(dialogue(*TALK, "Back again."), "Welcome.", session=session)

    back = ["Back again.", "Welcome."]
    assert talk.sessions == ([[*TALK, *branch, *back]] if session else [[*TALK, *back], branch])


def test_regenerating_an_earlier_answer_starts_a_branch(talk):
    talk.play(*TALK)
    talk.send(dialogue(*TALK[:3]), "Hush.")
    talk.send(dialogue(*TALK[:3], "Hush.", "Why?"), "Because.")
    assert talk.sessions == [list(TALK), ["Hush.", "Why?", "Because."]]


def test_an_edit_that_keeps_the_later_turns_does_not_copy_them(talk):
    talk.play(*TALK)
    edited = ["I moved to Faro.", *TALK[1:], "Bye.", "Goodbye.", "Wait.", "Yes?"]
    for n in (7, 9):
        talk.send(dialogue(*edited[:n]), edited[n])
    assert talk.sessions == [list(TALK), [edited[0], *edited[6:]]]


def test_conversations_that_open_alike_part_as_soon_as_they_differ(talk):
    cats, dogs = (["Hi", "OK", f"{pet}?", "OK", f"More {pet}?", "OK"] for pet in ("Cats", "Dogs"))
    for n in (1, 3, 5):
        for texts in (cats, dogs):
            talk.send(dialogue(*texts[:n]), texts[n])
    assert talk.sessions == [cats, dogs]


@pytest.mark.parametrize("second_goes_on_first", [False, True])
def test_conversations_that_open_alike_each_keep_their_own_answer(talk, second_goes_on_first):
    chats = [["Hi", "Hello!", "Cats?", "Yes."], ["Hi", "Good day.", "Dogs?", "No."]]
    for texts in chats:
        talk.send(dialogue("Hi"), texts[1])
    for texts in chats[:: -1 if second_goes_on_first else 1]:
        talk.send(dialogue(*texts[:3]), texts[3])
    assert sorted(talk.sessions) == sorted(chats)


def test_conversations_that_share_several_turns_each_end_up_whole(talk):
    shared = ["Hi", "Hello!", "How are you?", "Well."]
    cats, dogs = [*shared, "Cats?", "Yes."], [*shared, "Dogs?", "No."]
    for texts, n in ((cats, 1), (dogs, 1), (cats, 3), (cats, 5), (dogs, 3), (dogs, 5)):
        talk.send(dialogue(*texts[:n]), texts[n])
    assert talk.sessions == [cats, dogs]


def test_a_greeting_that_the_client_supplies_opens_each_conversation(talk):
    for question in ("Cats?", "Dogs?"):
        talk.send([assistant("How can I help?"), user(question)], "Yes.")
    assert talk.sessions == [["How can I help?", pet, "Yes."] for pet in ("Cats?", "Dogs?")]


def test_a_history_from_elsewhere_keeps_an_opening_that_it_shares(talk):
    talk.play("Hi", "Hello!", "Cats?", "Yes.")
    talk.send(dialogue("Hi", "Hello!", "Dogs?", "No.", "Why?"), "Fleas.")
    assert talk.sessions[1] == ["Hi", "Hello!", "Dogs?", "No.", "Why?", "Fleas."]


def test_a_lone_edited_opening_is_stored_once_when_it_is_retried(talk):
    talk.play(*TALK[:4], session="s")
    for _ in range(2):
        talk.send([user("I moved to Faro.")], "Sunny.", session="s")
    assert talk.sessions == [[*TALK[:4], "I moved to Faro.", "Sunny."]]


@named_or_not
def test_the_same_words_with_different_images_are_two_turns(talk, session):
    def showing(image):
        picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}}
        return user([{"type": "text", "text": "What is this?"}, picture])

    for image in ("AAAA", "BBBB", "BBBB"):
        talk.send([showing(image)], None, session=session)
    assert talk.texts == ["What is this?\n[image]"] * 2


def test_a_client_of_one_turn_at_a_time_may_say_its_opening_again(talk):
    texts = ["Yes.", "To what?", "To the plan.", "Shall I book?", "Yes.", "Booked."]
    talk.play(*texts, window=1, session="s")
    assert talk.sessions == [texts]


def test_a_client_may_go_back_far_in_a_long_session(talk):
    texts = [text for n in range(60) for text in (f"Question {n}", "OK")]
    talk.send(dialogue(*texts[:-1]), "OK", session="s")
    for _ in range(2):
        talk.send(dialogue(*texts[:4], "Edited."), "Fine.", session="s")
    assert talk.sessions == [[*texts, "Edited.", "Fine."]]


def test_the_same_opening_later_is_another_conversation(talk):
    talk.play("I took my pill.", "Noted.", "Bye.", "Bye!")
    talk.play("I took my pill.", "Noted.")
    CLOCK.advance(days=1)
    talk.play("I took my pill.", "Noted.", "Thanks.", "Welcome.")
    assert [len(texts) for texts in talk.sessions] == [4, 2, 4]


def test_a_history_from_elsewhere_is_stored_whole_though_it_shares_an_ok(talk):
    talk.play("Cats?", "OK")
    talk.send(dialogue("Dogs?", "OK", "Yes", "OK", "Yes"), "OK")
    assert talk.sessions == [["Cats?", "OK"], ["Dogs?", "OK", "Yes", "OK", "Yes", "OK"]]


def test_turns_written_through_the_api_are_recognised_in_a_named_session(talk):
    talk.space.say(*dialogue(*TALK[:4]), wait=False)
    talk.send(dialogue(*TALK[:5]), TALK[5], session="s")
    assert talk.sessions == [list(TALK)]


@pytest.mark.parametrize("name", [{}, {"name": "Alex"}])
def test_a_turn_from_the_api_is_recognised_with_or_without_its_speakers_name(talk, name):
    talk.space.say(user(TALK[0], name="Alex"), assistant(TALK[1]), wait=False)
    talk.send([user(TALK[0], **name), assistant(TALK[1]), user(TALK[2])], TALK[3], session="s")
    assert talk.sessions == [list(TALK[:4])]


def test_the_same_words_from_two_speakers_are_two_turns(talk):
    for name in ("Ann", "Bea"):
        talk.send([user("Yes.", name=name)], None, session="s")
    assert talk.sessions == [["Yes.", "Yes."]]


def test_a_history_is_recognised_by_its_redacted_words(talk):
    first, second = ("Use ghp_" + six * 6 for six in ("a1B2c3", "d4E5f6"))
    talk.play(first, "Done.")
    talk.send(dialogue(second, "Done.", "Thanks."), "Welcome.")
    assert [len(texts) for texts in talk.sessions] == [4]


def test_a_turn_that_was_stored_before_it_would_be_redacted_is_recognised(live, talk):
    secret = "Use ghp_" + "a1B2c3" * 6
    with live.database.write() as tx:
        turn = Draft(kind="message", session="s", role="user", text=secret)
        writes.add(tx, Spaces().find_or_create(tx, talk.space.name), [turn])
    talk.send(dialogue(secret, "Done.", "Thanks."), "Welcome.", session="s")
    assert talk.sessions == [[secret, "Done.", "Thanks.", "Welcome."]]


@named_or_not
def test_one_request_sent_many_times_at_once_is_stored_once(talk, session):
    with ThreadPoolExecutor(6) as pool:
        for n in (1, 3):
            history = dialogue(*TALK[:n])
            list(pool.map(lambda _: talk.send(history, TALK[n], session=session), range(6)))  # noqa: B023
    assert talk.sessions == [list(TALK[:4])]


def test_different_requests_at_once_each_keep_their_answer(talk):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: talk.send([user(f"Task {n}")], "OK", session="s"), range(12)))
    assert sorted(talk.texts) == sorted(["OK"] * 12 + [f"Task {n}" for n in range(12)])


def test_matching_reads_no_more_in_a_larger_space(live, talk):
    def statements(name):
        talk.play(f"I am {name}.", "OK")
        seen = []

        def note(*call):
            if current_thread() is main_thread():  # other tests' services are still polling
                seen.append(call[2])

        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        try:
            talk.send(dialogue(f"I am {name}.", "OK", "Bye."), None)
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", note)
        return len(seen)

    for n in range(8):
        talk.send(dialogue(*[t for m in range(25) for t in (f"{n}.{m}", "OK")]), None)
    small = statements("Ann")
    for n in range(8, 32):
        talk.send(dialogue(*[t for m in range(25) for t in (f"{n}.{m}", "OK")]), None)
    assert statements("Bea") <= small + 2
