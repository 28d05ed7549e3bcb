import pytest
from structlog.testing import capture_logs

from memory_client import Client
from memory_service.cli import main
from memory_service.text.fence_tags import PROFILE_CLOSE, PROFILE_OPEN
from tests.chatting import assistant, chat_service, sdk, user
from tests.live import FakeClock, eventually, ok
from tests.scripted_llm import prompt_of

NAME, METRIC, MILES = "Call me Sam.", "Always answer in metric.", "Actually, miles are fine."


def texts(space):
    return [line["text"] for line in space.listed("/profile")]


def context(space, message="Draft my signature.", session="later", **fields):
    return ok(space.request("POST", f"/sessions/{session}/context", {"message": message, **fields}))


def withdraw(space, text):
    [line] = [line for line in space.listed("/profile") if line["text"] == text]
    assert space.request("DELETE", f"/profile/{line['id']}").status_code == 204
    return line


def test_a_preference_is_listed_and_opens_every_prompt(space):
    [turn] = space.say(f"Thanks, that helps. {NAME}")
    [line] = space.listed("/profile")
    assert (line["topic"], line["text"], line["memory"]) == ("name", NAME, turn)

    built = context(space, system="Be helpful.")
    system, first = built["messages"]
    assert system["content"] == "Be helpful."
    assert first["content"].startswith(PROFILE_OPEN)
    assert f"“{NAME}”" in first["content"].partition(PROFILE_CLOSE)[0]
    assert 0 < built["tokens"]["rules"] <= 150


def test_the_block_stays_at_the_start_as_a_session_grows(live):
    space = live.space()
    space.say(NAME)
    space.say("What is 2+2?", assistant("4"), session="later")
    before = context(space, "And 3+3?", format="anthropic")
    space.say("And 3+3?", assistant("6"), NAME, assistant("Yes."), session="later")
    after = context(space, "Thanks!", format="anthropic")
    assert NAME in str(before["messages"][0])
    assert after["messages"][0] == before["messages"][0]


def test_what_is_said_in_one_chat_reaches_the_model_in_the_next(tmp_path, embedder):
    with chat_service(tmp_path, embedder) as (live, llm):
        space = live.space()
        llm.otherwise = lambda _: "Yes."
        chat = sdk(live, space).chat.completions
        chat.create(model="any", messages=[user(NAME)])
        eventually(lambda: texts(space))
        chat.create(model="any", messages=[user("Thanks!")])
        assert f"- The user said: “{NAME}”" in prompt_of(llm.requests[-1])


def test_the_latest_on_a_subject_wins_and_others_stay(space):
    space.say("Call me Sam and always answer in metric.", "Never use bullet points.")
    space.say(MILES, "Please never use emojis.")
    space.say(user("Call me Sammy.", created_at="2020-01-01T00:00:00Z"))
    expected = ["Call me Sam", "Never use bullet points.", MILES, "Please never use emojis."]
    assert texts(space) == expected


def test_words_on_two_subjects_are_one_line_until_both_are_replaced(space):
    both, emoji = "Never use emoji and markdown.", "You can use emoji again."
    space.say(both)
    assert texts(space) == [both]
    space.say(emoji)
    assert texts(space) == [both, emoji]
    withdraw(space, both)
    assert texts(space) == [emoji]


def test_a_turn_dated_in_the_future_does_not_win_for_good(live):
    space = live.space()
    space.say(user(METRIC, created_at="2062-01-01T00:00:00Z"))
    space.say(MILES)
    assert texts(space) == [MILES]


def test_each_speaker_has_lines_of_their_own(space):
    space.say(user(METRIC, name="Ann"), user(MILES, name="Bob"))
    assert f"- The user “Ann” said: “{METRIC}”" in context(space)["messages"][0]["content"]
    withdraw(space, MILES)
    assert [(line["speaker"], line["text"]) for line in space.listed("/profile")] == [
        ("Ann", METRIC)
    ]


def test_only_the_users_own_turns_in_this_space_count(live):
    space, other = live.space(), live.space()
    other.say(NAME)
    result = {"type": "tool_result", "tool_use_id": "c1", "content": NAME}
    space.say(
        assistant(NAME),
        {"role": "system", "content": NAME},
        {"role": "tool", "tool_call_id": "c1", "content": NAME},
        user([result, {"type": "text", "text": "Go on."}]),
        context(other)["messages"][0]["content"],
    )
    space.note(NAME)
    assert texts(space) == []
    assert context(space, also=[other.name])["tokens"]["rules"] == 0


def test_a_line_follows_its_turn(space):
    older, newer = space.say(METRIC, MILES)
    space.erase(f"/memories/{newer}", wait=False)
    assert texts(space) == [METRIC]
    for text, lines in ((NAME, [NAME]), ("I like tea.", [])):
        ok(space.request("PATCH", f"/memories/{older}?wait=true", {"text": text}))
        assert texts(space) == lines


def test_a_line_expires_with_its_turn(start):
    space = start(clock=(clock := FakeClock())).space()
    space.say(NAME, ttl_seconds=3600)
    assert texts(space) == [NAME]
    clock.advance(hours=2)
    assert texts(space) == []


def test_a_withdrawal_is_for_good_and_keeps_the_turn(service):
    space, copy = service.space(), service.space()
    space.say(METRIC, NAME, MILES)
    line = withdraw(space, MILES)
    assert texts(space) == [NAME]
    assert space.request("DELETE", f"/profile/{line['id']}").status_code == 404

    edit = {"text": f"Thanks! {MILES}"}
    ok(space.request("PATCH", f"/memories/{line['memory']}?wait=true", edit))
    assert texts(space) == [NAME]

    export = space.request("GET", "/export").content
    ok(copy.request("POST", "/import", content=export))
    eventually(lambda: not copy.get()["pending"])
    assert texts(copy) == [NAME]

    space.erase(f"/memories/{line['memory']}", wait=False)
    assert texts(space) == [NAME]
    space.say(METRIC)
    assert texts(space) == [NAME, METRIC]


def test_the_profile_can_be_turned_off_and_on(live):
    space = live.space()
    with Client(space.name, url=live.url) as memory:
        memory.configure(profile=False)
        space.say(NAME)
        assert list(memory.profile()) == []
        assert PROFILE_OPEN not in str(context(space)["messages"])
        memory.configure(profile=True)
        [line] = memory.profile()
        memory.withdraw_preference(line.id)
        assert list(memory.profile()) == []


@pytest.mark.parametrize(("budget", "lines"), [(60, 0), (100, 1), (400, 2)])
def test_a_small_budget_takes_whole_lines_and_says_so(live, budget, lines):
    space = live.space()
    space.say(NAME, METRIC)
    built = context(space, "Hi", max_tokens=budget)
    assert built["tokens"]["total"] <= budget
    assert built["messages"][0]["content"].count("- The user said") == lines
    assert ("profile" in built["degraded"]) == (lines < 2)


def test_the_command_lists_and_withdraws(live, monkeypatch, capsys):
    space = live.space()
    space.say(NAME)
    monkeypatch.setenv("MEMORY_URL", live.url)

    def run(*options):
        with pytest.raises(SystemExit, match="0"):
            main(["profile", "--space", space.name, *options])
        return capsys.readouterr()

    with capture_logs():  # the service shares this process, and so its standard output
        line_id, _, topic, text = run().out.splitlines()[-1].split(maxsplit=3)
    assert (topic, text) == ("name", NAME)
    assert "is off" in run("--off").err
    assert "is empty" in run("--on", "--withdraw", line_id).err
