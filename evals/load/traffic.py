"""Clients that each send one request after another, as fast as the service answers."""

import json
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from itertools import chain, count, islice
from random import Random
from typing import Literal
from urllib.parse import urlsplit

from evals.cases import Turn

RequestKind = Literal["write", "recall", "context"]

MIX: dict[RequestKind, int] = {"write": 30, "recall": 50, "context": 20}  # percent
SPACES = tuple(f"load-{number}" for number in range(16))
_TIMEOUT_SECONDS = 120
_RAMP_SECONDS = 1


@dataclass(frozen=True, slots=True)
class TimedResponse:
    """The outcome of one request, and how long it took.

    `status` is 0 if none came. `shed` is a 429 or a 503 that says when to come back.
    """

    kind: RequestKind
    status: int
    shed: bool
    degraded: bool
    seconds: float

    @property
    def served(self) -> bool:
        return 200 <= self.status < 300


@dataclass(frozen=True, slots=True)
class Traffic:
    """Sends a mix of writes, recalls and contexts from many threads.

    It uses `http.client`, which leaves the most of a shared machine to the service. The clients
    are dealt out over `spaces` and `sessions`; with no sessions, each has one of its own. With
    `wait`, a write is answered only once it is indexed.
    """

    url: str
    turns: Sequence[Turn]
    questions: Sequence[str]
    spaces: Sequence[str] = SPACES
    sessions: Sequence[str] = ()
    key: str | None = None
    wait: bool = False

    def send(self, clients: int, each: int) -> list[TimedResponse]:
        """Have all the clients start at once, and send a fixed number of requests each."""

        def client(number: int) -> list[TimedResponse]:
            with self._connection() as http:
                requests = islice(self._requests(number, Random(number)), each)
                return [self._ask(http, *request)[0] for request in requests]

        with ThreadPoolExecutor(clients) as pool:
            return list(chain.from_iterable(pool.map(client, range(clients))))

    @contextmanager
    def running(self, clients: int) -> Iterator[list[TimedResponse]]:
        """Run the clients until the block ends, and yield the growing list of responses.

        Each client finishes its request before the block ends.
        """
        answers: list[TimedResponse] = []
        stopping = threading.Event()
        with ThreadPoolExecutor(clients) as pool:
            try:
                running = [pool.submit(self._client, n, answers, stopping) for n in range(clients)]
                yield answers
            finally:
                stopping.set()
        for client in running:
            client.result()

    def _client(self, number: int, answers: list[TimedResponse], stopping: threading.Event) -> None:
        rng = Random(number)
        requests, pause = self._requests(number, rng), rng.uniform(0, _RAMP_SECONDS)
        with self._connection() as http:
            while not stopping.wait(pause):
                answer, pause = self._ask(http, *next(requests))
                answers.append(answer)

    def _requests(self, number: int, rng: Random) -> Iterator[tuple[RequestKind, str, object]]:
        space = f"/v1/spaces/{self.spaces[number % len(self.spaces)]}"
        name = self.sessions[number % len(self.sessions)] if self.sessions else f"client-{number}"
        session = f"{space}/sessions/{name}"
        for place in count():
            (kind,) = rng.choices(list(MIX), list(MIX.values()))
            question, said = rng.choice(self.questions), rng.choice(self.turns).text
            match kind:
                case "write":
                    message = {"role": "user", "content": f"{said} #{number}.{place}"}
                    yield kind, f"{session}/messages?wait={self.wait}", {"messages": [message]}
                case "recall":
                    yield kind, f"{space}/recall", {"query": question}
                case "context":
                    yield kind, f"{session}/context", {"message": question}

    def _connection(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection(urlsplit(self.url).netloc, timeout=_TIMEOUT_SECONDS))

    def _ask(
        self, http: HTTPConnection, kind: RequestKind, path: str, body: object
    ) -> tuple[TimedResponse, float]:
        """Send one request. Returns its outcome, and the seconds to wait before the next."""
        headers = {"Content-Type": "application/json"}
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        began = time.monotonic()
        try:
            http.request("POST", path, json.dumps(body).encode(), headers)
            response = http.getresponse()
            status, wait, reply = (
                response.status,
                response.getheader("Retry-After"),
                response.read(),
            )
        except (OSError, HTTPException):
            http.close()
            status, wait, reply = 0, "1", b""
        seconds = time.monotonic() - began
        shed = status in (429, 503) and wait is not None
        degraded = status == 200 and bool(json.loads(reply)["degraded"])
        return TimedResponse(kind, status, shed, degraded, seconds), float(wait or 0)
