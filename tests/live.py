"""The real service, on a loopback port, in a thread of the test's process."""

import secrets
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote

import httpx2

from memory_service.domain.times import utc_now
from memory_service.index.protocol import Index
from memory_service.language.embedders import Embedders
from memory_service.language.heads import load_heads_embedder
from memory_service.server.app import create_app
from memory_service.server.run import http_server, listen, url_of
from memory_service.server.runtime import Runtime, assemble
from memory_service.server.storage import open_storage
from memory_service.settings import Settings
from memory_service.store import backlog
from memory_service.store.database import Database
from memory_service.worker.runner import RetryPolicy

QUICK_RETRIES = RetryPolicy(attempts=3, backoff=timedelta(milliseconds=10))


class FakeClock:
    def __init__(self):
        self.ahead = timedelta()

    def __call__(self):
        return utc_now() + self.ahead

    def advance(self, **by):
        self.ahead += timedelta(**by)


def eventually(condition, seconds=60):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def ok(response):
    assert response.is_success, (response.status_code, response.text)
    return response.json() if response.content else None


class Space:
    """One space over HTTP. `request` gives the response; the others assert that it succeeded."""

    def __init__(self, http, name):
        self.http, self.name = http, name
        self.path = f"/v1/spaces/{quote(name, safe='')}"

    def request(self, method, path="", json=None, **options):
        return self.http.request(method, self.path + path, json=json, **options)

    def get(self, path="", **params):
        return ok(self.request("GET", path, params=params))

    def say(self, *messages, session="s", wait=True, **fields):
        """Store messages, of which a string is a user's, and give their ids."""
        turns = [{"role": "user", "content": m} if isinstance(m, str) else m for m in messages]
        path, body = f"/sessions/{session}/messages", {"messages": turns, **fields}
        return ok(self.request("POST", path, body, params={"wait": wait}))["ids"]

    def note(self, text, wait=True, **fields):
        body = {"text": text, **fields}
        return ok(self.request("POST", "/notes", body, params={"wait": wait}))["id"]

    def recall(self, query, **fields):
        return ok(self.request("POST", "/recall", {"query": query, **fields}))

    def recalled(self, query, **fields):
        return [snippet["id"] for snippet in self.recall(query, **fields)["snippets"]]

    def listed(self, path="/memories", **params):
        page = self.get(path, **params)
        rest = self.listed(path, **params | {"cursor": page["next"]}) if page["next"] else []
        return page["items"] + rest

    def erase(self, path="", wait=True):
        response = self.request("DELETE", path, params={"wait": wait})
        assert response.status_code == 204, response.text


@dataclass
class Live:
    url: str
    http: httpx2.Client
    settings: Settings
    runtime: Runtime
    database: Database
    index: Index

    def space(self, name=None):
        return Space(self.http, name or f"space-{secrets.token_hex(4)}")

    def finish(self, *tasks):
        """Wait until the worker has done, or given up, every job of these tasks."""

        def waiting():
            with self.database.read() as tx:
                return any(jobs.task in tasks and not jobs.failed for jobs in backlog.summary(tx))

        eventually(lambda: not waiting())

    def files_holding(self, marker):
        # Not in this process: closing a file here would drop SQLite's locks on it.
        command = ["grep", "-rlsF", "-e", marker, self.settings.data_dir]
        return subprocess.run(command, capture_output=True, text=True).stdout.splitlines()


@contextmanager
def running(settings, embedder, *, worker=True, clock=utc_now, policy=QUICK_RETRIES):
    """With `worker=False`, jobs run only when the test calls `runtime.worker.drain()`."""
    key = settings.api_key and settings.api_key.get_secret_value()
    with open_storage(settings) as (database, index), listen(settings) as listener:
        runtime = assemble(settings, database, index, embedder, clock=clock, policy=policy)
        server = http_server(create_app(runtime.services, settings))
        thread = threading.Thread(target=server.run, args=([listener],))
        url, headers = url_of(listener), {"Authorization": f"Bearer {key}"} if key else {}
        thread.start()
        if worker:
            runtime.worker.start()
        try:
            with httpx2.Client(base_url=url, headers=headers, timeout=90, trust_env=False) as http:
                yield Live(url, http, settings, runtime, database, index)
        finally:
            server.should_exit = True
            thread.join()
            runtime.worker.stop()


def paired(embedder):
    return Embedders(embedder, heads_embedder())


def heads_embedder():
    return load_heads_embedder(Settings(_env_file=None).cache_dir)
