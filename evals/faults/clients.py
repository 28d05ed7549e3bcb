"""Writers, editors, erasers and readers, which keep the ledger and hold each answer against it."""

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

from evals.faults.ledger import TEXT, Call, Entry, Ledger, text_of
from evals.faults.stage import PATIENCE_SECONDS, Stage, StuckError

# Erasing a space clears its tombstones, so only a space that lasts is sent old requests again.
LASTING, PASSING = ("ann", "bob"), ("cat", "dan")
SPACES = LASTING + PASSING
_SESSIONS = ("s1", "s2", "s3")
_PAUSE_SECONDS = 0.2


class Clients:
    def __init__(self, stage: Stage, ledger: Ledger, chance: Random) -> None:
        self.answered: Counter[str] = Counter()
        self._stage = stage
        self._ledger = ledger
        self._chance = chance
        self._labels = (f"p{number}x" for number in count())
        self._lock = threading.Lock()
        self._sent: list[tuple[str, dict[str, Any]]] = []
        self._editing: set[str] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Each client finishes its request, retries included, before the block ends."""
        roles = (self.write, self.edit, self.erase, self.read) * 2
        stopping = threading.Event()

        def play(role: Callable[[Random], None], chance: Random) -> None:
            while not stopping.wait(chance.uniform(0, 2 * _PAUSE_SECONDS)):
                role(chance)

        with ThreadPoolExecutor(len(roles)) as pool:
            players = [pool.submit(play, role, Random(self._chance.random())) for role in roles]
            try:
                yield
            finally:
                stopping.set()
        for player in players:
            player.result()

    def write(self, chance: Random) -> None:
        """One to four messages, under ids or an Idempotency-Key. Some writers give up at once."""
        if self._sent and chance.random() < 0.2:
            path, request = chance.choice(self._sent)
            self._insist("resends", "POST", path, **request)
            return
        space, session = chance.choice(SPACES), chance.choice(_SESSIONS)
        with self._lock:
            labels = [next(self._labels) for _ in range(chance.randint(1, 4))]
        keyed = chance.random() < 0.5
        messages = [
            {"role": "user", "content": text_of(label, 0), "id": None if keyed else label}
            for label in labels
        ]
        path = f"/v1/spaces/{space}/sessions/{session}/messages"
        headers = {"Idempotency-Key": labels[0]} if keyed else {}
        request = {"json": {"messages": messages}, "headers": headers}
        batch = self._ledger.writing(space, session, labels)
        response = self._insist("writes", "POST", path, once=chance.random() < 0.2, **request)
        if response is not None and response.is_success:
            for entry, memory_id in zip(batch, response.json()["ids"], strict=True):
                entry.id = memory_id
            batch[0].write.end()
            if space in LASTING:
                self._sent.append((path, request))

    def edit(self, chance: Random) -> None:
        with self._lock:
            if (entry := self._any_kept(chance)) is None or entry.label in self._editing:
                return
            self._editing.add(entry.label)
        entry.edits.append(edit := Call())
        body = {"text": text_of(entry.label, len(entry.edits))}
        response = self._insist("edits", "PATCH", _path(entry), json=body)
        if response is not None and response.is_success:
            edit.end()
            self._editing.discard(entry.label)
        elif self._ledger.is_kept(entry, edit):
            self._stage.violations.append(f"lost: {entry.label} could not be edited")

    def erase(self, chance: Random) -> None:
        if (entry := self._any_kept(chance)) is None:
            return
        scope, path = [entry.space, entry.session, entry.label], _path(entry)
        if (roll := chance.random()) < 0.03 and entry.space in PASSING:
            scope, path = scope[:1], f"/v1/spaces/{entry.space}"
        elif roll < 0.06:
            scope, path = scope[:2], f"/v1/spaces/{entry.space}/sessions/{entry.session}"
        erasure = self._ledger.erasing(*scope)
        self._insist("erasures", "DELETE", path)  # a 404 says that an earlier attempt got through
        erasure.end()

    def read(self, chance: Random) -> None:
        space = chance.choice(SPACES)
        if chance.random() < 0.5:
            self.list_all(space)
        elif labels := list(self._ledger.entries)[-200:]:  # of any space, and erased ones too
            self.recall(space, f"Did parcel {chance.choice(labels)} come?")

    def list_all(self, space: str) -> bool:
        """False if the service could not answer."""
        read, texts, paging = Call(), [], {"limit": 100}
        while page := self._stage.read(f"/v1/spaces/{space}/memories", params=paging):
            texts += [memory["text"] for memory in page["items"]]
            if page["next"] is None:
                read.end()
                self._stage.violations += self._ledger.check_listed(space, texts, read)
                self._count("listings")
                return True
            paging["cursor"] = page["next"]
        return False

    def recall(self, space: str, query: str, **options: object) -> set[str] | None:
        """The labels that were recalled, or None if the service could not answer."""
        read, body = Call(), {"query": query, "raw": True, **options}
        if (reply := self._stage.read(f"/v1/spaces/{space}/recall", json=body)) is None:
            return None
        read.end()
        texts = [snippet["text"] for snippet in reply["snippets"]]
        self._stage.violations += self._ledger.check_shown(space, texts, read)
        self._count("recalls")
        return {found[1] for text in texts if (found := TEXT.fullmatch(text))}

    def _any_kept(self, chance: Random) -> Entry | None:
        kept = self._ledger.kept(chance.choice(SPACES), Call())
        return chance.choice(kept) if kept else None

    def _insist(
        self, kind: str, method: str, path: str, *, once: bool = False, **request: Any
    ) -> httpx2.Response | None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            response = self._stage.send(method, path, **request)
            if response is not None and response.status_code != 503:
                self._count(kind)
                return response
            if once:
                return None
            time.sleep(_PAUSE_SECONDS)
        raise StuckError(f"waited {PATIENCE_SECONDS} s for an answer to {method} {path}")

    def _count(self, kind: str) -> None:
        with self._lock:
            self.answered[kind] += 1


def _path(entry: Entry) -> str:
    return f"/v1/spaces/{entry.space}/memories/{entry.id}"
