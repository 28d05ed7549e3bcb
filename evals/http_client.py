"""Calls the service over plain HTTP, as any outside program would."""

import time
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, Self
from urllib.parse import quote

import httpx2

from evals.cases import Turn
from evals.errors import EvalError
from memory_service.domain.times import to_iso

_BATCH_TURNS, _BATCH_CHARS = 500, 1_000_000
_TIMEOUT_SECONDS = 600  # with a service that answers 429, or indexes nothing


class ServiceClient:
    """Stores turns in a space, waits for them to be indexed, and recalls them."""

    def __init__(self, url: str, key: str | None = None) -> None:
        self.url, self.key = url, key
        try:
            self._http = httpx2.Client(
                base_url=url,
                headers={"Authorization": f"Bearer {key}"} if key else {},
                timeout=httpx2.Timeout(120, connect=10),
                trust_env=httpx2.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
            )
        except httpx2.InvalidURL as error:
            raise EvalError(f"{url} is not a URL: {error}.") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def store(self, space: str, turns: Sequence[Turn]) -> None:
        """Write the turns in order. Sending one again changes nothing."""
        for path, body in _writes(turns):
            self._call("POST", f"{space}/{path}", body)

    def status(self, space: str) -> Any:
        return self._call("GET", space)

    def await_indexed(self, space: str) -> None:
        least, since = None, time.monotonic()
        while pending := (status := self.status(space))["pending"]:
            if least is None or pending < least:
                least, since = pending, time.monotonic()
            elif time.monotonic() - since > _TIMEOUT_SECONDS:
                raise EvalError(f"{pending} memories are not being indexed. Is a worker running?")
            time.sleep(min(0.02 + pending / 2000, 1))  # asking often would slow the indexing
        if status["failed"]:
            raise EvalError(f"Indexing failed for {status['failed']} memories; see the log.")

    def recall(self, space: str, query: str, **options: object) -> Any:
        return self._call("POST", f"{space}/recall", {"query": query, **options})

    def context(self, space: str, session: str, **body: object) -> Any:
        return self._call("POST", f"{space}/sessions/{quote(session, safe='')}/context", body)

    def profile(self, space: str) -> list[str]:
        return [line["text"] for line in self._call("GET", f"{space}/profile")["items"]]

    def erase(self, space: str, *, wait: bool = False) -> None:
        self._call("DELETE", f"{space}?wait=true" if wait else space)

    def _call(self, method: str, path: str, body: object = None) -> Any:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while True:
            try:
                response = self._http.request(method, f"/v1/spaces/{path}", json=body)
            except httpx2.RequestError as error:
                raise EvalError(f"No answer from {self.url}: {error}") from None
            if response.status_code != 429 or time.monotonic() > deadline:
                return _payload(response)
            wait = response.headers.get("Retry-After", "")
            time.sleep(min(int(wait), 60) if wait.isdecimal() else 1)


def _payload(response: httpx2.Response) -> Any:
    asked = f"{response.request.method} {response.request.url.path} gave {response.status_code}"
    try:
        payload = response.json() if response.content else {}
    except ValueError:
        raise EvalError(f"{asked}, and not JSON. Is this memory-service?") from None
    if response.is_success:
        return payload
    detail = payload.get("detail") if isinstance(payload, dict) else None
    hint = " The evals send MEMORY_API_KEY." if response.status_code == 401 else ""
    raise EvalError(f"{asked}: {detail or response.reason_phrase}{hint}")


def _writes(turns: Sequence[Turn]) -> Iterator[tuple[str, dict[str, object]]]:
    for (kind, session), run in groupby(turns, lambda turn: (turn.kind, turn.session)):
        if kind == "message":
            for batch in _batches(run):
                yield f"sessions/{session}/messages", {"messages": list(map(_message, batch))}
        else:
            yield from (("notes", {**_stamp(n), "kind": kind, "text": n.text}) for n in run)


def _batches(turns: Iterator[Turn]) -> Iterator[list[Turn]]:
    batch: list[Turn] = []
    chars = 0
    for turn in turns:
        if batch and (len(batch) == _BATCH_TURNS or chars + len(turn.text) > _BATCH_CHARS):
            yield batch
            batch, chars = [], 0
        batch.append(turn)
        chars += len(turn.text)
    yield batch


def _message(turn: Turn) -> dict[str, object]:
    return {**_stamp(turn), "role": turn.role, "name": turn.name or None, "content": turn.text}


def _stamp(turn: Turn) -> dict[str, object]:
    return {"id": turn.id, "created_at": to_iso(turn.time)}
