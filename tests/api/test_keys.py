import re

import pytest

from memory_service.domain.errors import RateLimitedError
from memory_service.service.keys import RateLimiter
from tests.live import ok

OPEN_TO_ALL = {"/healthz", "/readyz"}
HOLD_NO_SPACES_DATA = {"/v1/tools", "/metrics", *OPEN_TO_ALL}
CHAT_APIS = ("/chat/completions", "/responses", "/v1/messages")
POSTS_THAT_ONLY_READ = ("/recall", "/context", "/tools/{name}", "/mcp", *CHAT_APIS)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def new_key(live, **rights):
    return ok(live.http.post("/v1/keys", json=rights))


def operations(live):
    """Every operation in the spec, aimed at the space `theirs`."""
    for path, methods in live.http.get("/openapi.json").json()["paths"].items():
        for method in methods:
            yield method.upper(), path, re.sub(r"\{\w+\}", "x", path.replace("{space}", "theirs"))


@pytest.fixture
def keyed(start):
    live = start(api_key="owner-key")
    live.space("theirs").note("Their secret.", id="x")
    live.space("mine-1").note("My note.")
    return live


def test_every_route_needs_a_key(keyed):
    for method, path, url in operations(keyed):
        expected = 200 if path in OPEN_TO_ALL else 401
        for headers in ({"Authorization": ""}, bearer("wrong")):
            assert keyed.http.request(method, url, headers=headers).status_code == expected, path


def test_no_route_lets_a_key_at_anothers_space(keyed):
    mine, walked = bearer(new_key(keyed, spaces="mine-*")["key"]), 0
    for method, path, url in operations(keyed):
        response = keyed.http.request(method, url, headers=mine, json={})
        if path == "/v1/spaces":
            assert response.json()["items"] == [{"id": "mine-1"}]
        elif path in HOLD_NO_SPACES_DATA:
            assert "theirs" not in response.text
        else:
            assert response.status_code == 403, (method, path)
            walked += 1
    assert walked > 25
    for route in ("recall", "sessions/s/context"):
        body = {"also": ["theirs"], "query" if route == "recall" else "message": "secret"}
        assert (
            keyed.http.post(f"/v1/spaces/mine-1/{route}", json=body, headers=mine).status_code
            == 403
        )
    assert keyed.space("theirs").get("/memories/x")["text"] == "Their secret."


def test_a_read_only_key_changes_nothing(keyed):
    reader = bearer(new_key(keyed, read_only=True)["key"])
    for method, path, url in operations(keyed):
        if method != "GET" and not path.endswith(POSTS_THAT_ONLY_READ):
            assert keyed.http.request(method, url, headers=reader, json={}).status_code == 403, path
    assert ok(keyed.space("theirs").request("POST", "/recall", {"query": "x"}, headers=reader))


def test_the_first_key_turns_auth_on_and_revoking_it_does_not_turn_it_off(start, database_url):
    live = start(database_url=database_url)
    key = new_key(live)
    headers = bearer(key["key"]) | {"Host": "memory.example"}
    assert live.http.get("/v1/spaces").status_code == 401
    assert key["key"] not in live.http.get("/v1/keys", headers=headers).text
    assert live.files_holding(key["key"]) == []
    ok(live.http.delete(f"/v1/keys/{key['id']}", headers=headers))
    assert live.http.get("/v1/spaces", headers=headers).status_code == 401
    assert live.http.get("/v1/spaces").status_code == 401


def test_the_audit_log_says_who_exported_and_erased_what(keyed):
    key, space = new_key(keyed, spaces="theirs"), keyed.space("theirs")
    for method, path in (("GET", "/export"), ("DELETE", "/memories/x"), ("DELETE", "")):
        assert space.request(method, path, headers=bearer(key["key"])).is_success
    log = keyed.http.get("/v1/audit")
    assert [(e["actor"], e["action"], e["target"]) for e in log.json()["items"]] == [
        ("MEMORY_API_KEY", "create_key", key["id"]),
        (key["id"], "export", None),
        (key["id"], "erase_memory", "x"),
        (key["id"], "erase_space", None),
    ]


def test_each_key_has_its_own_rate_limit(start):
    live = start(api_key="owner-key", rate_limit=2)
    one, other = (bearer(new_key(live)["key"]) for _ in range(2))
    answers = [live.http.get("/v1/spaces", headers=key) for key in (one, one, one, other)]
    assert [answer.status_code for answer in answers] == [200, 200, 429, 200]
    assert int(answers[2].headers["Retry-After"]) > 0


def test_waiting_as_told_is_enough():
    now = [0.0]
    limiter = RateLimiter(6, lambda: now[0])
    for _ in range(6):
        limiter.spend("k")
    with pytest.raises(RateLimitedError) as refusal:
        limiter.spend("k")
    now[0] += refusal.value.retry_after
    limiter.spend("k")
    assert refusal.value.retry_after == 10
