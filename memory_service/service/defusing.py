"""Finding what must be left out of the memories that are about to be quoted."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from hashlib import blake2b

import structlog

from memory_service.domain.memory import Memory, Span
from memory_service.domain.recall import Found
from memory_service.domain.space import Summary
from memory_service.fence.defuse import MARK, defused
from memory_service.inference.embedder import Embedder
from memory_service.language.requests import (
    Placed,
    RequestFinder,
    Sentence,
    guess_requests,
    in_text,
    spoken_sentences,
)
from memory_service.language.sentences import sentence_spans
from memory_service.metrics import DEGRADED
from memory_service.store import requests
from memory_service.store.database import Database
from memory_service.worker.labelling import labels_version

log = structlog.get_logger()

_CACHED_SENTENCES = 20_000


class Defuser:
    """Uses the worker's labels where there are any, and reads the other sentences at once.

    What it reads is cached under keyed digests, so nothing of an erased text stays here.
    `embedder` is the heads' model. With no `database`, every sentence is read. It is safe to share
    between threads.
    """

    def __init__(self, embedder: Embedder, database: Database | None = None) -> None:
        self._database = database
        self._finder = RequestFinder(embedder, urgent=True)
        self._version = labels_version()
        self._key = secrets.token_bytes(16)
        self._cache: OrderedDict[bytes, list[Span]] = OrderedDict()
        self._lock = threading.Lock()

    def with_requests(self, found: Sequence[Found], *, keep_users: bool = False) -> list[Found]:
        """Give each message the spans of its requests. Notes are not defused.

        `keep_users` spares what users asked for. A tool's orders are never spared.
        """
        stored = {} if keep_users else self._stored([hit.memory for hit in found])
        unread = [
            [
                (start, sentence)
                for start, sentence in spoken_sentences(hit.memory, hit.span)
                if not (keep_users and sentence.speaker == "user")
            ]
            if hit.memory.kind == "message" and hit.memory.pk not in stored
            else []
            for hit in found
        ]
        return [
            replace(hit, requests=tuple(stored.get(hit.memory.pk, spans)))
            for hit, spans in zip(found, self._requests_in(unread), strict=True)
        ]

    def summary(self, summary: Summary) -> Summary:
        """Defuse a summary as a tool's text is, whatever the query, so that it stays the same."""
        text = summary.text
        placed = [(span.start, Sentence(span.of(text), "tool")) for span in sentence_spans(text)]
        [spans] = self._requests_in([placed])
        return replace(summary, text=defused(text, Span(0, len(text)), spans) or MARK)

    def _stored(self, memories: Sequence[Memory]) -> dict[int, list[Span]]:
        pks = [memory.pk for memory in memories if memory.role == "user"]
        if not pks or self._database is None:
            return {}
        with self._database.read() as tx:
            return requests.known(tx, pks, self._version)

    def _requests_in(self, texts: Sequence[Placed]) -> list[list[Span]]:
        """Find the requests in each text, which is given as its sentences and their starts."""
        within = self._read([sentence for placed in texts for _, sentence in placed])
        return [in_text(placed, within) for placed in texts]

    def _read(self, sentences: Sequence[Sentence]) -> dict[Sentence, list[Span]]:
        keys = {each: self._digest(each) for each in sentences}
        with self._lock:
            found = {each: self._cache[key] for each, key in keys.items() if key in self._cache}
        if missing := [each for each in keys if each not in found]:
            try:
                found |= self._finder.find(missing)
            except Exception as error:  # whatever the runtime raises; it may quote the text
                log.warning("defusing without the model", error=type(error).__name__)
                DEGRADED.labels("defuser").inc()
                return found | guess_requests(missing)
        with self._lock:
            for each, key in keys.items():
                self._cache[key] = found[each]
                self._cache.move_to_end(key)
            while len(self._cache) > _CACHED_SENTENCES:
                self._cache.popitem(last=False)
        return found

    def _digest(self, sentence: Sentence) -> bytes:
        words = f"{sentence.speaker} {sentence.text}".encode(errors="replace")
        return blake2b(words, digest_size=16, key=self._key).digest()
