"""A browser's side of the console, without the browser."""

import html
import re
from urllib.parse import quote

import httpx2

from memory_service.console.routers import CONSOLE
from tests.live import ok

MARKER = "Zanzibar"


class Visitor:
    def __init__(self, url, **options):
        self.url = url
        self.http = httpx2.Client(
            base_url=url, follow_redirects=True, timeout=90, trust_env=False, **options
        )

    def get(self, path, **params):
        return self.http.get(path, params=params or None)

    def post(self, path, **fields):
        return self.http.post(path, data=fields, headers={"Origin": self.url})

    def request(self, method, path, **options):
        """With every field that any route takes, so that only access can be why it is refused."""
        query = {"name": "plan", "days": 1}
        form = {"name": "alex", "session": "s", "text": "Changed.", "query": "Where?", "days": 1}
        options.setdefault("headers", {"Origin": self.url})
        data = form | {"max_tokens": 1000} if method == "POST" else None
        return self.http.request(method, path, params=query, data=data, **options)

    def follow(self, response, label):
        """Open the first link that has this label."""
        address = re.search(rf'<a [^>]*?href="([^"]+)"[^>]*>{label}</a>', response.text)[1]
        return self.get(html.unescape(address))

    def every_page(self, path):
        """The response, and those that its links to the next page lead to."""
        response = self.get(path)
        assert response.status_code == 200
        following = re.search(r'rel="next" href="([^"]+)"', response.text)
        return [response, *(self.every_page(html.unescape(following[1])) if following else ())]


def home(space):
    return f"/console/spaces/{quote(space.name, safe='')}"


def _text(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup))


def says(response):
    """A page's words, without its markup."""
    return " ".join(_text(response.text).split())


def stored(response):
    """The stored texts that a page shows."""
    return list(
        map(_text, re.findall(r'<p class="stored"[^>]*>(.*?)</p>', response.text, re.DOTALL))
    )


def marked(response, tag="mark"):
    return list(map(_text, re.findall(rf"<{tag}\b[^>]*>(.*?)</{tag}>", response.text, re.DOTALL)))


def fields(response, name):
    pattern = rf'name="{name}"[^>]* value="([^"]*)"|<textarea name="{name}"[^>]*>\n(.*?)</textarea>'
    return [html.unescape("".join(each)) for each in re.findall(pattern, response.text, re.DOTALL)]


def field(response, name):
    return fields(response, name)[0]


def furnish(space, text=f"I am off to {MARKER}."):
    """Gives a space the session, the note and the block that `routes` names."""
    space.say(text)
    space.note(text, id="n")
    ok(space.request("PUT", "/scratchpad/plan", {"text": text}))
    return space


def routes(space="alex"):
    """The method and an address of every route that the console has."""
    values = {"space": quote(space, safe=""), "session": "s", "memory_id": "n", "rest": "nowhere"}
    return [
        (method, route.path_format.format(name="base.css", line_id="p", **values))
        for router in CONSOLE
        for route in router.routes
        for method in sorted(route.methods)
    ]
