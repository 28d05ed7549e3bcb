import html
import re

from tests.console.visitor import field, home, marked, says, stored
from tests.live import ok


def said(text, at, role="user"):
    return {"role": role, "content": text, "created_at": at}


def listed(page):
    found = re.findall(r'class="conversation">\s*<a [^>]*>(.*?)</a>', page.text, re.DOTALL)
    return [html.unescape(name) for name in found]


def test_a_session_is_found_by_its_title_its_opening_or_its_day(service, visit):
    space, visitor = service.space(), visit(service)
    for session, *turns in [
        ("c-91f", said("Fix my bike", "2024-03-04T23:30:00Z"), said("Done", "2024-06-01")),
        ("c-07a", said("Be kind", "2024-01-01", "system"), said("100% rye?", "2024-01-01")),
        ("c-5d2", said("Where to stay?", "2024-03-05T12:00:00Z")),
    ]:
        space.say(*turns, session=session, wait=False)
    sessions = home(space) + "/sessions"
    visitor.post(sessions + "/c-5d2/rename", text="Été in Zürich")
    bike, trip, rye = "Fix my bike", "Été in Zürich", "100% rye?"
    assert listed(visitor.get(sessions)) == [bike, trip, rye]

    def found(**form):
        return listed(visitor.post(sessions, **{"words": "", "since": "", "until": ""} | form))

    assert found(words=" ÉTÉ IN") == found(words="stay") == found(words="5d2") == [trip]
    assert (found(words="%"), found(words="kind")) == ([rye], [])
    assert (found(since="2024-04-01"), found(until="2024-03-04")) == ([bike], [bike, rye])
    day = {"since": "2024-03-05", "until": "2024-03-05"}
    assert found(**day) == [trip]
    visitor.post(home(space) + "/timezone", timezone="Asia/Tokyo")
    assert (found(**day), found(**day, words="bike")) == ([bike, trip], [bike])
    assert "after the last" in visitor.post(sessions, since="2024-03-05", until="2024-03-04").text


def test_times_are_in_the_zone_that_settings_chooses(live, visit):
    space, visitor = live.space(), visit(live)
    space.say(said("Late.", "2024-03-04T23:30:00Z"), wait=False)
    zone = home(space) + "/timezone"
    visitor.post(zone, timezone=" Asia/Tokyo ")
    assert space.get()["timezone"] == "Asia/Tokyo"
    for path in ("", "/sessions", "/sessions/s"):
        assert "5 Mar 2024, 08:30" in says(visitor.get(home(space) + path))

    refused = visitor.post(zone, timezone="Tokyo")
    assert (refused.status_code, field(refused, "timezone")) == (422, "Tokyo")
    visitor.post(zone, timezone="")
    assert "4 Mar 2024, 23:30" in says(visitor.get(home(space)))


def test_matches_are_shown_and_only_those_that_were_seen_are_forgotten(live, visit):
    space, visitor = live.space(), visit(live)
    deep = "Nothing much. " * 100 + "Then DANA rang." + " Nothing more." * 100
    space.say(*(f"Dana, {number}" for number in range(30)), "Keep this.", deep, wait=False)
    ok(space.request("PUT", "/scratchpad/plan", {"text": "Ring Dana."}))
    search, forget = home(space) + "/search", home(space) + "/forget"

    page = visitor.post(search, query="dana")
    assert marked(page) == ["DANA"] + ["Dana"] * 29
    assert all(words in says(page) for words in ("31 matches", "the scratchpad block plan"))
    assert marked(visitor.follow(page, "Open")) == ["DANA"]
    assert stored(visitor.post(search, query="dana", cursor=field(page, "cursor"))) == ["Dana, 0"]

    form = {"query": "dana", "seen": field(page, "seen")}
    assert "Forget 31 memories?" in visitor.post(forget, **form).text
    space.note("Dana, whom nobody has seen yet.", wait=False)
    changed = visitor.post(forget, **form, confirmed="true")
    assert (changed.status_code, len(space.listed())) == (412, 33)

    form = {"query": "dana", "seen": field(changed, "seen"), "confirmed": "true"}
    assert "32 memories were forgotten" in visitor.post(forget, **form).text
    assert "No memory holds this text" in visitor.post(forget, **form).text
    assert visitor.post(forget, query=" ", confirmed="true").status_code == 422
    assert [memory["text"] for memory in space.listed()] == ["Keep this."]
