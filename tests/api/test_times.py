"""When a thing was said, by its writer's clock, apart from when it changed."""

from datetime import UTC, datetime, timedelta, timezone

import pytest

from memory_client import Client
from tests.live import ok


def quoted_day(space):
    return space.recall("heron")["context"].partition("- On ")[2][:14]


@pytest.mark.parametrize(
    ("created_at", "zone", "day"),
    [
        ("2026-03-03T19:30:00-08:00", None, "Tue 2026-03-03"),
        ("2026-03-03T19:30:00-08:00", "Asia/Tokyo", "Tue 2026-03-03"),
        ("2026-03-04T00:30:00+05:45", None, "Wed 2026-03-04"),
        ("2026-03-04T03:30:00+00:00", "America/Los_Angeles", "Wed 2026-03-04"),
        ("2026-03-04T03:30:00Z", "America/Los_Angeles", "Tue 2026-03-03"),
        ("2026-03-04T03:30:00Z", None, "Wed 2026-03-04"),
        # The same hour in UTC, before and after the clocks went forward.
        ("2026-03-07T07:30:00Z", "America/Los_Angeles", "Fri 2026-03-06"),
        ("2026-03-09T07:30:00Z", "America/Los_Angeles", "Mon 2026-03-09"),
    ],
)
def test_a_quote_has_its_writers_day_or_else_the_spaces(live, created_at, zone, day):
    space = live.space()
    space.say({"role": "user", "content": "I saw a heron.", "created_at": created_at})
    assert ok(space.request("PATCH", json={"timezone": zone}))["timezone"] == zone
    assert quoted_day(space) == day
    in_utc = datetime.fromisoformat(created_at).astimezone(UTC)
    assert space.listed()[0]["created_at"] == f"{in_utc:%Y-%m-%dT%H:%M:%S}Z"


def test_a_date_alone_is_that_day_in_every_zone(live):
    space = live.space()
    space.note("A heron.", created_at="2026-03-04")
    ok(space.request("PATCH", json={"timezone": "America/Los_Angeles"}))
    assert quoted_day(space) == "Wed 2026-03-04"
    assert "Today is Wed 2026-03-25" in space.recall("heron", now="2026-03-25")["context"]
    assert space.listed()[0]["created_at"] == "2026-03-04T00:00:00Z"


def test_the_offset_outlives_an_edit_and_an_export(service, space):
    space.note("A crane.", id="n", created_at="2026-03-03T19:30:00-08:00", wait=False)
    ok(space.request("PATCH", "/memories/n", {"text": "A heron."}))
    copy = service.space()
    ok(copy.request("POST", "/import", content=space.request("GET", "/export").content))
    copy.note("A crane.", id="n")  # waits for the index
    assert (quoted_day(copy), copy.listed()) == ("Tue 2026-03-03", space.listed())


def test_the_client_sends_a_datetimes_offset(live):
    space, pacific = live.space(), timezone(timedelta(hours=-8))
    with Client(space.name, url=live.url) as client:
        client.remember("A heron.", created_at=datetime(2026, 3, 3, 19, tzinfo=pacific), wait=True)
        assert client.configure(timezone="Asia/Tokyo").timezone == "Asia/Tokyo"
        assert client.configure(retention_days=None).timezone == "Asia/Tokyo"
    assert quoted_day(space) == "Tue 2026-03-03"


@pytest.mark.parametrize("zone", ["Lisbon", "europe/lisbon", "+01:00", "", "../UTC", "localtime"])
def test_an_unknown_time_zone_is_refused(live, zone):
    response = live.space().request("PATCH", json={"timezone": zone})
    assert (response.status_code, response.json()["field"]) == (422, "timezone")


def test_an_edit_changes_updated_at_and_not_created_at(space):
    space.note("A crane.", id="n", created_at="2024-03-01T09:00:00Z", wait=False)
    before = space.get("/memories/n")
    assert ok(space.request("PATCH", "/memories/n", {"text": "A crane."})).items() >= before.items()
    after = ok(space.request("PATCH", "/memories/n", {"text": "A heron."}))
    assert (after["created_at"], after["origin"]) == (before["created_at"], "api")
    assert before["created_at"] < before["updated_at"] < after["updated_at"]
