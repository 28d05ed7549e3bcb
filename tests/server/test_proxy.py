"""The service under a path prefix behind a real nginx, and called from other sites' pages."""

import html
import os
import re
import shutil
import socket
import subprocess
from dataclasses import replace
from pathlib import Path

import httpx2
import pytest

from memory_client import Client
from memory_service.settings import Settings
from tests.console.visitor import Visitor, furnish, routes
from tests.live import eventually, ok, running
from tests.mcp.test_mcp import converse, over_http

KEY, PREFIX, SITE = "only-for-this-test", "/memory", "https://app.example"
MANUAL = Path(__file__).parents[2] / "docs" / "deploy.md"
NGINX = """
daemon off; master_process off; pid pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
  scgi_temp_path t;
  server {{ listen 127.0.0.1:{port}; {location} }}
}}
"""


@pytest.fixture(scope="module")
def prefixed(embedder, tmp_path_factory):
    given = {"api_key": KEY, "root_path": PREFIX, "cors_origins": "*"}
    settings = Settings(_env_file=None, data_dir=tmp_path_factory.mktemp("data"), port=0, **given)
    with running(settings, embedder) as live:
        yield live


@pytest.fixture(scope="module", params=["keeps the prefix", "strips the prefix"])
def proxy(request, prefixed, tmp_path_factory):
    """The address of an nginx that is configured as the manual says."""
    if (program := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed")
    upstream = prefixed.url + "/" * (request.param == "strips the prefix")
    location = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = probe.getsockname()
    folder = tmp_path_factory.mktemp("nginx")
    location = location.replace("http://127.0.0.1:8700", upstream)
    (folder / "conf").write_text(NGINX.format(port=address[1], location=location))

    def listens():
        assert nginx.poll() is None
        with socket.socket() as client:
            return client.connect_ex(address) == 0

    with subprocess.Popen([program, "-p", folder, "-c", "conf", "-e", "stderr"]) as nginx:
        try:
            eventually(listens)
            yield f"http://127.0.0.1:{address[1]}"
        finally:
            nginx.terminate()


def test_the_client_and_mcp_work_under_the_prefix(prefixed, proxy):
    space = prefixed.space()
    with Client(space.name, url=proxy + PREFIX, api_key=KEY) as client:
        client.remember("A heron lives here.", wait=True)
        assert "heron" in client.recall("heron").context
    connection = over_http(replace(prefixed, url=proxy + PREFIX), space, KEY)
    _, [recalled] = converse(connection, ("recall", {"query": "heron"}))
    assert "A heron lives here." in recalled.content[0].text


def test_the_docs_page_finds_its_spec_and_the_spec_its_server(proxy):
    with httpx2.Client(base_url=proxy, timeout=90, trust_env=False) as http:
        spec = re.search(r"url: '(.*?)'", http.get(f"{PREFIX}/docs").text)[1]
        [server] = ok(http.get(spec))["servers"]
        assert ok(http.get(server["url"] + "/healthz")) == {"status": "ok"}


def test_the_console_keeps_to_the_prefix(prefixed, proxy):
    space, visitor = furnish(prefixed.space()), Visitor(proxy)
    with visitor.http:
        assert visitor.get(PREFIX).url.path == f"{PREFIX}/console"
        wanted = f"{PREFIX}/console/spaces/{space.name}/notes"
        then = re.search(r'name="then" value="(.*?)"', visitor.get(wanted).text)[1]
        signed_in = visitor.post(f"{PREFIX}/console/sign-in", key=KEY, then=then)
        assert (signed_in.status_code, signed_in.url.path) == (200, wanted)

        pages = [visitor.get(PREFIX + path) for verb, path in routes(space.name) if verb == "GET"]
        assert all(page.url.path.startswith(PREFIX) for page in pages)
        text = html.unescape("".join(page.text for page in pages))
        links = set(re.findall(r'(?:href|src|action)="(/.*?)"', text))
        assert len(links) > 20
        assert [link for link in links if not link.startswith(f"{PREFIX}/")] == []
        assert f"{proxy}{PREFIX}/v1/spaces/" in visitor.get(f"{PREFIX}/console/spaces/new").text
        assert visitor.post(f"{PREFIX}/console/sign-out").status_code == 401


def test_a_key_is_needed_with_the_prefix_and_without(prefixed):
    with httpx2.Client(base_url=prefixed.url, timeout=90, trust_env=False) as http:
        for prefix in ("", PREFIX, PREFIX * 2):
            assert http.get(f"{prefix}/readyz").status_code == 200
            for path in ("/metrics", "/v1/spaces"):
                assert http.get(prefix + path).status_code == 401
        assert http.get(f"{PREFIX}v1/spaces").status_code == 404


def preflight(live, origin):
    asking = {"Origin": origin, "Access-Control-Request-Method": "DELETE"}
    asking["Access-Control-Request-Headers"] = "authorization, content-type"
    return httpx2.options(f"{live.url}/v1/spaces/alex", headers=asking, trust_env=False)


def allowed(response):
    return response.status_code, response.headers.get("Access-Control-Allow-Origin")


def test_no_site_is_let_in_by_default(live):
    assert allowed(preflight(live, SITE)) == (403, None)


def test_any_site_may_call_with_a_key_and_read_an_error_but_use_no_cookie(prefixed):
    answer = preflight(prefixed, SITE)
    assert allowed(answer) == (200, "*")
    assert "authorization" in answer.headers["Access-Control-Allow-Headers"]
    assert "Access-Control-Allow-Credentials" not in answer.headers
    for key, status in ((KEY, 200), ("wrong", 401)):
        headers = {"Origin": SITE, "Authorization": f"Bearer {key}"}
        assert allowed(prefixed.http.get("/v1/spaces", headers=headers)) == (status, "*")


def test_without_a_key_only_a_named_site_is_let_in(start):
    live = start(cors_origins=SITE, worker=False)
    assert allowed(preflight(live, SITE)) == (200, SITE)
    assert allowed(live.http.get("/v1/spaces", headers={"Origin": SITE})) == (200, SITE)
    assert allowed(preflight(live, "https://other.example")) == (400, None)
    other = live.http.get("/v1/spaces", headers={"Origin": "https://other.example"})
    assert allowed(other) == (403, None)
