"""Clients that write, edit, erase and read during faults, and check every response."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from random import Random
from typing import Any

import httpx2

from evals.faults.expectations import TEXT, Expectations, ExpectedMemory, Interval, text_of
from evals.faults.harness import TIMEOUT_SECONDS, Harness, StuckError

# Erasing a space clears its tombstones, so only a space that lasts is sent old requests again.
KEPT_SPACES, ERASABLE_SPACES = ("ann", "bob"), ("cat", "dan")
SPACES = KEPT_SPACES + ERASABLE_SPACES
_SESSIONS = ("s1", "s2", "s3")
_PAUSE_SECONDS = 0.2


class CheckingClients:
    """Records each change in `Expectations`, and reports reads that contradict it."""

    def __init__(self, harness: Harness, expected: Expectations, rng: Random) -> None:
        self.answered: Counter[str] = Counter()
        self._harness = harness
        self._expected = expected
        self._rng = rng
        self._labels = (f"p{number}x" for number in count())
        self._lock = threading.Lock()
        self._sent: list[tuple[str, dict[str, Any]]] = []
        self._editing: set[str] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run two clients of each kind in threads until the block ends.

        Each client finishes its request, retries included, before the block ends.
        """
        roles = (self.write, self.edit, self.erase, self.read) * 2
        stopping = threading.Event()

        def play(role: Callable[[Random], None], rng: Random) -> None:
            while not stopping.wait(rng.uniform(0, 2 * _PAUSE_SECONDS)):
                role(rng)

        with ThreadPoolExecutor(len(roles)) as pool:
            players = [pool.submit(play, role, Random(self._rng.random())) for role in roles]
            try:
                yield
            finally:
                stopping.set()
        for player in players:
            player.result()

    def write(self, rng: Random) -> None:
        """Write one to four messages, or send an earlier write again.

        A write has either ids or an Idempotency-Key. Some writers give up after one attempt.
        """
        if self._sent and rng.random() < 0.2:
            path, request = rng.choice(self._sent)
            self._send_until_answered("resends", "POST", path, **request)
            return
        space, session = rng.choice(SPACES), rng.choice(_SESSIONS)
        with self._lock:
            labels = [next(self._labels) for _ in range(rng.randint(1, 4))]
        keyed = rng.random() < 0.5
        messages = [
            {"role": "user", "content": text_of(label, 0), "id": None if keyed else label}
            for label in labels
        ]
        path = f"/v1/spaces/{space}/sessions/{session}/messages"
        headers = {"Idempotency-Key": labels[0]} if keyed else {}
        request = {"json": {"messages": messages}, "headers": headers}
        batch = self._expected.begin_write(space, session, labels)
        response = self._send_until_answered(
            "writes", "POST", path, once=rng.random() < 0.2, **request
        )
        if response is not None and response.is_success:
            for entry, memory_id in zip(batch, response.json()["ids"], strict=True):
                entry.id = memory_id
            batch[0].write.end()
            if space in KEPT_SPACES:
                self._sent.append((path, request))

    def edit(self, rng: Random) -> None:
        with self._lock:
            if (entry := self._any_kept(rng)) is None or entry.label in self._editing:
                return
            self._editing.add(entry.label)
        entry.edits.append(edit := Interval())
        body = {"text": text_of(entry.label, len(entry.edits))}
        response = self._send_until_answered("edits", "PATCH", _path(entry), json=body)
        if response is not None and response.is_success:
            edit.end()
            self._editing.discard(entry.label)
        elif self._expected.is_kept(entry, edit):
            self._harness.violations.append(f"lost: {entry.label} could not be edited")

    def erase(self, rng: Random) -> None:
        if (entry := self._any_kept(rng)) is None:
            return
        scope, path = [entry.space, entry.session, entry.label], _path(entry)
        if (roll := rng.random()) < 0.03 and entry.space in ERASABLE_SPACES:
            scope, path = scope[:1], f"/v1/spaces/{entry.space}"
        elif roll < 0.06:
            scope, path = scope[:2], f"/v1/spaces/{entry.space}/sessions/{entry.session}"
        erasure = self._expected.begin_erasure(*scope)
        # A 404 says that an earlier attempt got through.
        self._send_until_answered("erasures", "DELETE", path)
        erasure.end()

    def read(self, rng: Random) -> None:
        space = rng.choice(SPACES)
        if rng.random() < 0.5:
            self.list_all(space)
        elif labels := list(self._expected.entries)[-200:]:  # of any space, and erased ones too
            self.recall(space, f"Did parcel {rng.choice(labels)} come?")

    def list_all(self, space: str) -> bool:
        """List and check a whole space. Returns False if the service could not answer."""
        read, texts, paging = Interval(), [], {"limit": 100}
        while page := self._harness.read(f"/v1/spaces/{space}/memories", params=paging):
            texts += [memory["text"] for memory in page["items"]]
            if page["next"] is None:
                read.end()
                self._harness.violations += self._expected.check_listed(space, texts, read)
                self._count("listings")
                return True
            paging["cursor"] = page["next"]
        return False

    def recall(self, space: str, query: str, **options: object) -> set[str] | None:
        """Recall and check. Returns the labels found, or None if there was no answer."""
        read, body = Interval(), {"query": query, "raw": True, **options}
        if (reply := self._harness.read(f"/v1/spaces/{space}/recall", json=body)) is None:
            return None
        read.end()
        texts = [snippet["text"] for snippet in reply["snippets"]]
        self._harness.violations += self._expected.check_shown(space, texts, read)
        self._count("recalls")
        return {found[1] for text in texts if (found := TEXT.fullmatch(text))}

    def _any_kept(self, rng: Random) -> ExpectedMemory | None:
        kept = self._expected.kept(rng.choice(SPACES), Interval())
        return rng.choice(kept) if kept else None

    def _send_until_answered(
        self, kind: str, method: str, path: str, *, once: bool = False, **request: Any
    ) -> httpx2.Response | None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            response = self._harness.send(method, path, **request)
            if response is not None and response.status_code != 503:
                self._count(kind)
                return response
            if once:
                return None
            time.sleep(_PAUSE_SECONDS)
        raise StuckError(f"waited {TIMEOUT_SECONDS} s for an answer to {method} {path}")

    def _count(self, kind: str) -> None:
        with self._lock:
            self.answered[kind] += 1


def _path(entry: ExpectedMemory) -> str:
    return f"/v1/spaces/{entry.space}/memories/{entry.id}"
