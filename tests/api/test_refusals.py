import http.client
import json
from urllib.parse import urlsplit

import pytest

JSON = {"Content-Type": "application/json"}
TURN = {"role": "user", "content": "hi"}
MESSAGES = "/sessions/s/messages"


def nested(depth):
    return json.loads('{"a":' * depth + "1" + "}" * depth)


REFUSALS = [
    (MESSAGES, {}, 422, "messages"),
    (MESSAGES, {"messages": []}, 422, "messages"),
    (MESSAGES, {"messages": [TURN], "user_id": "x"}, 422, "user_id"),
    (MESSAGES, {"messages": [TURN, {"role": "robot"}]}, 422, "messages.1.role"),
    (MESSAGES, {"messages": [TURN, TURN | {"content": 7}]}, 422, "messages.1.content"),
    (MESSAGES, {"messages": [TURN, TURN | {"id": "a/b"}]}, 422, "messages.1.id"),
    (MESSAGES, {"messages": [{}] * 1001}, 413, "messages"),
    (MESSAGES, {"messages": [TURN | {"content": "é" * (2**20 + 1)}]}, 413, "messages.0.content"),
    ("/notes", {"text": ""}, 422, "text"),
    ("/notes", {"text": "x", "id": ".."}, 422, "id"),
    ("/notes", {"text": "x", "id": "a\nb"}, 422, "id"),
    ("/notes", {"text": "x", "id": "a" * 201}, 422, "id"),
    ("/notes", {"text": "x", "kind": "message"}, 422, "kind"),
    ("/notes", {"text": "x", "key": ""}, 422, "key"),
    ("/notes", {"text": "x", "ttl_seconds": 0}, 422, "ttl_seconds"),
    ("/notes", {"text": "x", "created_at": "last week"}, 422, "created_at"),
    ("/notes", {"text": "x", "created_at": 1709283600000}, 422, "created_at"),
    ("/notes", {"text": "x", "metadata": {"a": "x" * 17_000}}, 413, "metadata"),
    ("/notes", {"text": "x", "metadata": nested(32)}, 422, "body"),
    ("/recall", {"query": " "}, 422, "query"),
    ("/recall", {"query": "x", "limit": 201}, 422, "limit"),
    ("/recall", {"query": "x", "limit": True}, 422, "limit"),
    ("/recall", {"query": "x", "raw": 0}, 422, "raw"),
    ("/recall", {"query": "x", "also": ["a"] * 9}, 422, "also"),
    ("/recall", {"query": "x", "filter": {"session": ""}}, 422, "filter.session"),
    ("/recall", {"query": "x", "filter": {"kinds": []}}, 422, "filter.kinds"),
    ("/recall", {"query": "x", "filter": {"metadata": {}}}, 422, "filter.metadata"),
]


@pytest.mark.parametrize(
    ("path", "body", "status", "field"), REFUSALS, ids=[case[3] for case in REFUSALS]
)
def test_a_bad_request_names_its_field_and_stores_nothing(live, path, body, status, field):
    space = live.space()
    response = space.request("POST", path, body)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert (response.status_code, response.json()["field"]) == (status, field)
    assert field in response.json()["detail"]
    assert space.get()["memories"] == 0


def test_json_at_the_depth_limit_is_taken(live):
    assert live.space().note("x", metadata=nested(31))


@pytest.mark.parametrize(
    "body",
    [b"{", b"\xff\xfe", b"[" * 100_000, b'{"text": "x", "metadata": {"a": NaN}}', b'{"a": 1e999}'],
    ids=["cut", "binary", "deep", "nan", "infinite"],
)
def test_a_body_that_is_not_json_is_refused(live, body):
    response = live.space().request("POST", "/notes", content=body, headers=JSON)
    assert (response.status_code, response.json()["field"]) == (422, "body")


def test_a_missing_content_type_is_named(live):
    response = live.space().request("POST", "/notes", data={"text": "x"})
    assert response.status_code == 415
    assert "Content-Type: application/json" in response.json()["detail"]


def test_a_body_over_the_limit_is_refused_with_or_without_a_length(start):
    space = start(max_request_bytes=1000).space()
    for content in (b" " * 1001, iter([b" " * 600] * 2)):
        assert space.request("POST", "/notes", content=content, headers=JSON).status_code == 413


@pytest.mark.parametrize(
    "path",
    [
        "/memories/..",
        "/memories/%2e%2e",
        "/sessions/.",
        "/memories/",
        "/",
        "%2Fsessions%2Fs",
        "?session=s",
    ],
)
def test_a_slip_in_a_delete_never_erases_more(live, path):
    space = live.space()
    space.say("Keep me.", wait=False)
    connection = http.client.HTTPConnection(urlsplit(live.url).netloc)  # it leaves dots alone
    connection.request("DELETE", space.path + path)
    assert connection.getresponse().status in (404, 422)
    connection.close()
    assert space.get()["memories"] == 1


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "evil.example"},
        {"Host": "localhost.evil.example"},
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:1"},
    ],
)
def test_without_a_key_foreign_hosts_and_origins_are_refused(live, headers):
    assert live.http.get("/v1/spaces", headers=headers).status_code == 403
    assert live.http.get("/openapi.json", headers=headers).status_code == 403


def test_without_a_key_its_own_origin_and_any_token_are_let_in(live):
    headers = {"Origin": live.url, "Authorization": "Bearer whatever"}
    assert live.http.get("/v1/spaces", headers=headers).status_code == 200


def test_an_unexpected_failure_is_a_problem_that_quotes_nothing(live, monkeypatch):
    def fail(*_):
        raise KeyError("stored words")

    monkeypatch.setattr("memory_service.service.spaces.SpaceManager.status", fail)
    response = live.space().request("GET", headers={"X-Request-Id": "r-1"})
    assert (response.status_code, response.headers["X-Request-Id"]) == (500, "r-1")
    assert "stored words" not in response.text


def test_an_edit_cannot_empty_a_note(live):
    space = live.space()
    path = f"/memories/{space.note('Lives in Porto.')}"
    assert space.request("PATCH", path, {"text": ""}).json()["field"] == "text"
    assert space.get(path)["text"] == "Lives in Porto."


@pytest.mark.parametrize(("keys", "status"), [(0, 422), (32, 200), (33, 422)])
def test_a_list_takes_as_many_metadata_conditions_as_a_recall(live, keys, status):
    space, wanted = live.space(), {f"k{number}": 1 for number in range(keys)}
    listed = space.request("GET", "/memories", params={"metadata": json.dumps(wanted)})
    recalled = space.request("POST", "/recall", {"query": "x", "filter": {"metadata": wanted}})
    assert (listed.status_code, recalled.status_code) == (status, status)
