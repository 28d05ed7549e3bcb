"""What a tool loop holds on to must leave its prompt once no other read would give it."""

from memory_service.service.keys import ANYONE
from tests.chatting import assistant, user
from tests.live import FakeClock, ok

TEXTS = {"note": "My sister lives in Porto.", "rule": "Be formal.", "line": "Call me Sam."}
QUESTION = user("How is the weather where my sister lives?")
CALL = {"id": "c", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
STEP = [assistant(None, tool_calls=[CALL]), {"role": "tool", "tool_call_id": "c", "content": "21"}]


def shown(live, space, *steps):
    prompt = live.runtime.services.context.from_client_messages(
        ANYONE.reading(space.name), [QUESTION, *steps], max_tokens=2000, may_loop=True
    )
    return {name for name, text in TEXTS.items() if text in str(prompt.messages)}


def test_a_loop_shows_nothing_that_has_expired_or_was_in_an_erased_space(start):
    live = start(worker=False, clock=(clock := FakeClock()))
    space, erased = live.space(), live.space()
    space.note(TEXTS["note"], wait=False, ttl_seconds=100)
    space.note(TEXTS["rule"], wait=False, ttl_seconds=200, kind="procedural")
    space.say(TEXTS["line"], wait=False, ttl_seconds=300)
    erased.note(TEXTS["note"], wait=False)
    live.runtime.worker.drain()

    assert shown(live, erased) == {"note"}
    ok(erased.request("DELETE"))  # its rows stay until the worker comes
    erased.say("Hello.", wait=False)
    assert shown(live, erased, *STEP) == set()

    assert shown(live, space) == {"note", "rule", "line"}
    for left in ({"rule", "line"}, {"line"}, set()):
        clock.advance(seconds=101)
        assert shown(live, space, *STEP) == left


def test_a_loop_loses_the_profile_when_that_is_turned_off(live):
    space = live.space()
    space.say(TEXTS["line"])
    assert shown(live, space) == {"line"}
    ok(space.request("PATCH", json={"profile": False}))
    assert shown(live, space, *STEP) == set()
