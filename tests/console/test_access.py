import ssl
import subprocess
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from memory_service.server.app import create_app
from memory_service.server.run import http_server, listen, url_of
from tests.console.visitor import MARKER, field, furnish, home, routes
from tests.live import ok

OWNER = "the owner's key; 100% secret"
OPEN = {"/", "/console/", "/console/sign-in", "/console/sign-out", "/console/static/base.css"}
CLOSED = [(method, path) for method, path in routes() if path not in OPEN]
IN_THE_SPACE = [(method, path) for method, path in routes() if "/alex" in path]
POSTS = [path for method, path in routes() if method == "POST"]


@pytest.fixture
def locked(start):
    live = start(api_key=OWNER)
    furnish(live.space("alex"))
    return live


@contextmanager
def over_https(live, folder):
    """Serve the same service on a second port, with TLS. Gives its URL and what trusts it."""
    pem = folder / "tls.pem"
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    server = http_server(create_app(live.runtime.services, live.settings))
    server.config.ssl_certfile = pem
    with listen(live.settings) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url_of(listener).replace("http", "https"), ssl.create_default_context(cafile=pem)
        finally:
            server.should_exit = True
            thread.join()


def new_key(live, **limits):
    return ok(live.http.post("/v1/keys", json=limits))


def contents(live):
    return live.space("alex").request("GET", "/export").text


def test_a_visitor_who_is_signed_out_gets_nothing_from_any_route(locked, visit):
    before, visitor = contents(locked), visit(locked)
    for method, path in routes():
        response = visitor.request(method, path)
        assert MARKER not in response.text, path
        if (method, path) in CLOSED:
            assert (response.status_code, "<h1>Sign in" in response.text) == (401, True), path
    assert contents(locked) == before


def test_another_spaces_key_gets_nothing_from_any_route(locked, visit):
    locked.space("team-a").note("Ours.", wait=False)
    before, visitor = contents(locked), visit(locked, new_key(locked, spaces="team-*")["key"])
    listed = visitor.get("/console").text
    assert ("team-a" in listed, "alex" in listed) == (True, False)
    for method, path in CLOSED:
        response = visitor.request(method, path)
        assert MARKER not in response.text, path
        assert response.status_code == 403 or (method, path) not in IN_THE_SPACE, path
    assert contents(locked) == before


def test_a_read_only_key_reads_everything_and_is_offered_no_change(locked, visit):
    before, visitor = contents(locked), visit(locked, new_key(locked, read_only=True)["key"])
    writing = ("/new", "/edit", "/delete", "/erase", "/retention", "/rename")
    writing += ("/timezone", "/forget", "/switch", "/withdraw")
    for method, path in IN_THE_SPACE:
        response = visitor.request(method, path)
        writes = path.endswith(writing) or (method == "POST" and path.endswith("/queue"))
        assert response.status_code == (403 if writes else 200), path
        assert not any(f'{end}"' in response.text or f"{end}?" in response.text for end in writing)
    assert MARKER in visitor.get("/console/spaces/alex").text
    assert contents(locked) == before


def test_revoking_a_key_signs_out_at_once_and_hands_back_what_was_typed(locked, visit):
    key = new_key(locked)
    visitor = visit(locked, key["key"])
    ok(locked.http.delete(f"/v1/keys/{key['id']}"))
    refused = visitor.post("/console/spaces/alex/notes/new", text="An hour's work.")
    assert (refused.status_code, field(refused, "text")) == (401, "An hour's work.")
    assert "revoked" in refused.text


def test_the_cookie_is_guarded_opens_no_api_route_and_goes_on_signing_out(locked, visit):
    visitor = visit(locked)
    wrong = visitor.post("/console/sign-in", key="guess")
    assert (wrong.status_code, "guess" in wrong.text, len(visitor.http.cookies)) == (401, False, 0)
    cookie = visitor.post("/console/sign-in", key=OWNER).history[0].headers["set-cookie"]
    pair, *attributes = cookie.split("; ")
    assert set(attributes) == {"HttpOnly", "SameSite=strict", "Path=/console"}
    assert visitor.http.get("/v1/spaces", headers={"Cookie": pair}).status_code == 401
    assert visitor.post("/console/sign-out").status_code == 401
    assert not visitor.http.cookies

    proxied = {"Origin": "https://memory.example", "Sec-Fetch-Site": "same-origin"}
    over_https = visitor.http.post(
        "/console/sign-in", data={"key": OWNER}, headers=proxied, follow_redirects=False
    )
    assert "; Secure" in over_https.headers["set-cookie"]


def test_over_https_the_cookie_is_secure_and_is_never_sent_in_the_clear(locked, visit, tmp_path):
    with over_https(locked, tmp_path) as (url, trusted):
        visitor = visit(replace(locked, url=url), OWNER, verify=trusted)
        assert [cookie.secure for cookie in visitor.http.cookies.jar] == [True]
        assert MARKER in visitor.get("/console/spaces/alex").text
        assert visitor.get(locked.url + "/console/spaces/alex").status_code == 401
        visitor.post("/console/sign-out")
        assert not visitor.http.cookies
        visitor.http.close()  # or the server waits for its TLS connection to end


def test_a_sign_in_holds_in_a_service_that_never_saw_it(locked, start, visit):
    cookies = visit(locked, new_key(locked)["key"]).http.cookies
    start.stop_all()
    visitor = visit(start())
    assert visitor.get("/console").status_code == 401
    visitor.http.cookies = cookies
    assert MARKER in visitor.get("/console/spaces/alex").text


def test_signing_in_leads_to_the_page_that_was_asked_for_and_never_off_the_site(locked, visit):
    visitor, asked = visit(locked), home(locked.space("what? 100%")) + "/notes?kind=episodic"
    assert field(visitor.get(asked), "then") == asked
    for then in (asked, "//elsewhere.example", "https://elsewhere.example", "/console.example"):
        response = visitor.http.post(
            "/console/sign-in",
            data={"key": OWNER, "then": then},
            headers={"Origin": locked.url},
            follow_redirects=False,
        )
        assert response.headers["location"] == (asked if then == asked else "/console")


@pytest.mark.parametrize("key", [None, OWNER])
def test_no_route_takes_a_form_from_another_site(start, visit, key):
    live = start(api_key=key)
    furnish(live.space("alex"))
    before, visitor = contents(live), visit(live, key)
    for headers in (
        {},
        {"Origin": "null"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Origin": live.url},
    ):
        for path in POSTS:
            assert visitor.request("POST", path, headers=headers).status_code == 403, path
    for method, path in routes():  # which any site can make a browser send
        if method == "GET":
            visitor.request(method, path)
    assert contents(live) == before


def test_every_answer_is_uncached_under_the_policy_and_leaves_no_words_in_the_log(live, visit):
    space, visitor = furnish(live.space()), visit(live)
    with capture_logs() as logs:
        for method, path in routes(space.name):
            response = visitor.request(method, path, follow_redirects=False)
            assert response.status_code < 500, path
            policy = response.headers["content-security-policy"]
            assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)
            assert (response.headers["cache-control"] == "no-store") != ("/static/" in path)
            address = response.headers.get("location", "")
            assert not any(words in address for words in (MARKER, "Changed", "Where"))
    assert len(logs) >= len(routes()) - 1
    assert not any(words in str(logs) for words in (MARKER, "Changed", "Where", space.name))


def test_the_console_is_not_in_the_api_spec(live):
    paths = ok(live.http.get("/openapi.json"))["paths"]
    assert not [path for path in paths if path == "/" or path.startswith("/console")]
