import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory_service.service.memories import Memories
from tests.console.visitor import field, fields, furnish, home, marked, says, stored
from tests.live import ok

CALLS = [
    {"id": "a", "type": "function", "function": {"name": "weather", "arguments": '{"at": "Oslo"}'}},
    {"id": "b", "type": "function", "function": {"name": "trains", "arguments": '{"to": "Voss"}'}},
]
RESULTS = [
    {"type": "tool_result", "tool_use_id": "a", "content": "Rain.\r\nWind."},
    {"type": "tool_result", "tool_use_id": "b", "content": "No trains.", "is_error": True},
]


def block(space, **scope):
    return space.get("/scratchpad/plan", **scope)["text"]


def twice(send):
    """Send a form twice at once, as a double click does."""
    with ThreadPoolExecutor(2) as pool:
        return [each.result() for each in [pool.submit(send), pool.submit(send)]]


def with_tools(space):
    calling = {"id": "calls", "role": "assistant", "content": "Let me lok.", "tool_calls": CALLS}
    space.say(calling, {"id": "results", "role": "user", "content": RESULTS}, wait=False)
    return space


def test_a_double_click_adds_one_note_and_a_new_form_adds_another(live, visit):
    space, visitor = live.space(), visit(live)
    new = home(space) + "/notes/new"
    form = {"text": "Water the fern.", "form_id": field(visitor.get(new), "form_id")}
    assert all("Added." in page.text for page in twice(lambda: visitor.post(new, **form)))
    assert len(space.listed()) == 1
    visitor.post(new, **form | {"form_id": field(visitor.get(new), "form_id")})
    visitor.post(new, **form | {"text": "Gone back to, and changed."})
    assert len(space.listed()) == 3


def test_a_double_click_on_save_or_delete_is_no_error(live, visit):
    space, visitor = furnish(live.space()), visit(live)
    for path in ("/memories/n/{}", "/scratchpad/{}?name=plan"):
        edit, delete = (home(space) + path.format(verb) for verb in ("edit", "delete"))
        form = {"name": "plan", "text": "Mine.", "version": field(visitor.get(edit), "version")}
        for _ in range(2):
            assert stored(visitor.post(edit, **form)) == ["Mine."]
        version = field(visitor.get(edit), "version")
        assert "Deleted." in visitor.post(delete, version=version).text
        assert "already gone" in visitor.post(delete, version=version).text


def test_calls_and_results_are_edited_apart_and_survive(live, visit):
    space, visitor = with_tools(live.space()), visit(live)
    session = visitor.get(home(space) + "/sessions/s")
    shown = ["Let me lok.", '{"at": "Oslo"}', '{"to": "Voss"}', "Rain.\r\nWind.", "No trains."]
    assert stored(session) == shown
    assert all(words in says(session) for words in ("Call weather · a", "Result · b Failed"))

    for name, was, texts in [
        ("calls", shown[:3], ["", '{"at": "Oslo"}', '{\r\n"to": "Bergen (sentrum)"}']),
        ("results", shown[3:], ["Rain.\r\nWind.", "Rain.\r\nOne train."]),
    ]:
        edit = f"{home(space)}/memories/{name}/edit"
        form = visitor.get(edit)
        assert fields(form, "text") == was
        assert "Saved." in visitor.post(edit, text=texts, version=field(form, "version")).text

    calling, answers = space.listed("/sessions/s/messages", format="original")
    sent = calling["message"]["tool_calls"]
    assert [(call["id"], json.loads(call["function"]["arguments"])) for call in sent] == [
        ("a", {"at": "Oslo"}),
        ("b", {"to": "Bergen (sentrum)"}),
    ]
    assert calling["message"]["content"] is None
    results = [answers["message"], *answers["more_messages"]]
    assert [(each["tool_call_id"], each["content"]) for each in results] == [
        ("a", "Rain.\r\nWind."),
        ("b", "Rain.\nOne train."),
    ]


def test_a_turn_whose_call_was_edited_away_is_unchanged_by_an_untouched_form(live, visit):
    space, visitor = with_tools(live.space()), visit(live)
    ok(space.request("PATCH", "/memories/calls", {"text": "Never mind."}))
    edit, before = home(space) + "/memories/calls/edit", space.get("/memories/calls")
    form = visitor.get(edit)
    saved = visitor.post(edit, text=fields(form, "text"), version=field(form, "version"))
    assert (saved.status_code, space.get("/memories/calls")) == (200, before)


def test_broken_arguments_are_refused_and_the_typing_is_kept(live, visit):
    space, visitor = with_tools(live.space()), visit(live)
    edit, before = home(space) + "/memories/calls/edit", space.get("/memories/calls")
    version, texts = field(visitor.get(edit), "version"), ["Look.", '{"at": Oslo}', "{}"]
    refused = visitor.post(edit, text=texts, version=version)
    assert (refused.status_code, fields(refused, "text")) == (422, texts)
    assert "arguments of weather are no longer JSON" in refused.text

    too_few = visitor.post(edit, text=texts[:2], version='"0"')
    assert (too_few.status_code, field(too_few, "text")) == (412, "\n\n".join(texts[:2]))
    assert space.get("/memories/calls") == before


def test_a_clash_on_a_memory_marks_the_difference_and_saving_again_wins(live, visit):
    space, visitor = furnish(live.space()), visit(live)
    edit = home(space) + "/memories/n/edit"
    version = field(visitor.get(edit), "version")
    ok(space.request("PATCH", "/memories/n", {"text": "Off to Oman in May."}))
    clash = visitor.post(edit, text="Off to Peru in May.", version=version)
    assert (clash.status_code, field(clash, "text")) == (412, "Off to Peru in May.")
    assert (marked(clash, "del"), marked(clash, "ins")) == (["Oman"], ["Peru"])
    assert space.get("/memories/n")["text"] == "Off to Oman in May."
    visitor.post(edit, text=field(clash, "text"), version=field(clash, "version"))
    assert space.get("/memories/n")["text"] == "Off to Peru in May."


def test_a_change_made_just_as_the_form_is_saved_is_not_overwritten(service, visit, monkeypatch):
    space, visitor = furnish(service.space()), visit(service)
    edit, save = home(space) + "/memories/n/edit", Memories.edit_parts

    def overtaken(*arguments, **options):
        ok(space.request("PATCH", "/memories/n", {"text": "Theirs."}))
        return save(*arguments, **options)

    monkeypatch.setattr(Memories, "edit_parts", overtaken)
    clash = visitor.post(edit, text="Mine.", version=field(visitor.get(edit), "version"))
    assert (clash.status_code, stored(clash)) == (412, ["Theirs.", "Mine."])
    assert space.get("/memories/n")["text"] == "Theirs."


def test_saving_a_memory_untouched_leaves_its_line_endings(live, visit):
    space, visitor = live.space(), visit(live)
    space.note("One\r\nTwo\nThree", id="n", wait=False)
    edit = home(space) + "/memories/n/edit"
    version = field(visitor.get(edit), "version")
    assert visitor.post(edit, text="One\r\nTwo\r\nThree", version=version).status_code == 200
    assert space.get("/memories/n")["text"] == "One\r\nTwo\nThree"


@pytest.mark.parametrize("mine", ["Pack.\nFly at ten.", "Pack.", "Pack.\nFly.\nSwim.\n"])
def test_what_an_agent_appends_during_an_edit_is_kept_with_it(live, visit, mine):
    space, visitor = furnish(live.space(), "Pack.\nFly."), visit(live)
    edit = home(space) + "/scratchpad/edit"

    def save(page, text):
        hidden = {name: field(page, name) for name in ("name", "version", "base")}
        return visitor.post(edit, text=text, **hidden)

    page, text = visitor.get(edit, name="plan"), mine
    for line in ("Book a taxi.", "Lock up."):
        ok(space.request("PATCH", "/scratchpad/plan", {"append": line}))
        page = save(page, text)
        text = field(page, "text")
        assert "Save again to keep both" in page.text
    save(page, text)
    assert block(space) == mine.rstrip() + "\nBook a taxi.\nLock up."


def test_a_block_is_never_overwritten_or_deleted_unseen(live, visit):
    space, visitor = furnish(live.space(), "Theirs."), visit(live)
    edit, delete = home(space) + "/scratchpad/edit", home(space) + "/scratchpad/delete?name=plan"
    taken = visitor.post(edit, name="plan", text="Mine.")
    assert (taken.status_code, block(space)) == (412, "Theirs.")
    assert stored(taken) == ["Theirs.", "Mine."]

    ok(space.request("PUT", "/scratchpad/plan", {"text": "Newer."}))
    kept = visitor.post(delete, version=field(taken, "version"))
    assert (kept.status_code, stored(kept), block(space)) == (412, ["Newer."], "Newer.")
    assert stored(visitor.post(delete, version=field(kept, "version"))) == []

    gone = visitor.post(edit, name="plan", text="Mine.", version=field(kept, "version"))
    assert (gone.status_code, "was deleted" in gone.text) == (412, True)
    visitor.post(edit, name="plan", text=field(gone, "text"), version=field(gone, "version"))
    assert block(space) == "Mine."


def test_a_sessions_scratchpad_is_its_own(live, visit):
    space, visitor = furnish(live.space(), "Shared."), visit(live)
    saved = visitor.post(home(space) + "/scratchpad/edit?session=s", name="plan", text="Own.")
    assert stored(saved) == ["Own."]
    assert (block(space), block(space, session="s")) == ("Shared.", "Own.")


def test_a_preference_shows_its_turn_and_is_withdrawn_without_it(live, visit):
    space, visitor = live.space(), visit(live)
    space.say("Thanks, that helps. Call me Sam.")
    profile = home(space) + "/profile"
    page = visitor.get(profile)
    assert stored(page) == ["Call me Sam.", "Thanks, that helps. Call me Sam."]
    assert marked(visitor.follow(page, "Open")) == ["Call me Sam."]

    assert "The profile is off" in visitor.post(profile + "/switch").text
    asked = visitor.follow(visitor.post(profile + "/switch", on="true"), "Withdraw")
    assert (stored(asked), len(space.listed("/profile"))) == (["Call me Sam."], 1)
    assert "Withdrawn." in visitor.post(asked.url.path).text
    assert "already gone" in visitor.post(asked.url.path).text
    assert (space.listed("/profile"), len(space.listed())) == ([], 1)
