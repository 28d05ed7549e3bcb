"""The client's methods for each turn of an agent: write, recall and build a prompt."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

import httpx2

from memory_client.arguments import SpacePaths, json_body, segment, without_none
from memory_client.calls import Call
from memory_client.decorators import operation
from memory_client.errors import InvalidError
from memory_client.results import Context, Effort, Filter, Json, Mode, NoteKind, Recall, Written


class MemoryCalls(SpacePaths):
    @operation
    def add(
        self,
        session: str,
        messages: Iterable[Any],
        *,
        agent: str | None = None,
        ttl_seconds: float | None = None,
        keep_original: bool = False,
        imported: bool = False,
        wait: bool = False,
    ) -> Call[Written]:
        """Append turns, as dicts or as the objects of OpenAI, Anthropic, Gemini or LangChain."""
        if isinstance(messages, str | Mapping):
            raise InvalidError("messages must be a list of messages.", field="messages")
        path = self._path("sessions", segment(session, "session"), "messages")
        body = json_body(
            messages=list(messages),
            agent=agent,
            ttl_seconds=ttl_seconds,
            keep_original=keep_original or None,
        )
        return _write(path, body, wait, imported)

    @operation
    def remember(
        self,
        text: str,
        *,
        kind: NoteKind | None = None,
        key: str | None = None,
        id: str | None = None,
        created_at: datetime | str | None = None,
        metadata: Mapping[str, Any] | None = None,
        agent: str | None = None,
        ttl_seconds: float | None = None,
        imported: bool = False,
        wait: bool = False,
    ) -> Call[Written]:
        """Store a note. Among notes with one `key`, only the latest is recalled."""
        body = json_body(
            text=text,
            kind=kind,
            key=key,
            id=id,
            created_at=created_at,
            metadata=metadata,
            agent=agent,
            ttl_seconds=ttl_seconds,
        )
        return _write(self._path("notes"), body, wait, imported)

    @operation
    def recall(
        self,
        query: str,
        *,
        limit: int | None = None,
        max_tokens: int | None = None,
        filter: Filter | None = None,
        also: Sequence[str] | None = None,
        now: datetime | str | None = None,
        timezone: str | None = None,
        mode: Mode | None = None,
        effort: Effort | None = None,
        min_score: float | None = None,
        raw: bool = False,
        explain: bool = False,
    ) -> Call[Recall]:
        """Find what bears on `query`, as a block that is ready for a prompt."""
        body = json_body(
            query=query,
            limit=limit,
            max_tokens=max_tokens,
            filter=filter,
            also=also,
            now=now,
            timezone=timezone,
            mode=mode,
            effort=effort,
            min_score=min_score,
            raw=raw,
            explain=explain,
        )
        return Call("POST", self._path("recall"), Recall._read, body=body, repeatable=True)

    @operation
    def context(
        self,
        session: str,
        message: str | None = None,
        *,
        system: str | None = None,
        max_tokens: int | None = None,
        overflow: Literal["summarize", "window", "error"] | None = None,
        format: Literal["openai", "anthropic"] | None = None,
        filter: Filter | None = None,
        also: Sequence[str] | None = None,
        now: datetime | str | None = None,
        timezone: str | None = None,
        mode: Mode | None = None,
        effort: Effort | None = None,
        min_score: float | None = None,
    ) -> Call[Context]:
        """Build the whole prompt for a session's next turn. Nothing is stored."""
        body = json_body(
            message=message,
            system=system,
            max_tokens=max_tokens,
            overflow=overflow,
            format=format,
            filter=filter,
            also=also,
            now=now,
            timezone=timezone,
            mode=mode,
            effort=effort,
            min_score=min_score,
        )
        path = self._path("sessions", segment(session, "session"), "context")
        return Call("POST", path, Context._read, body=body, repeatable=True)

    @operation
    def _opening(self, session: str) -> Call[str | None]:
        """Get the first thing that the user said in a session, which the adapters ask for."""

        def first_text(page: Json) -> str | None:
            return page["items"][0]["text"] if page["items"] else None

        params = {"session": session, "roles": "user", "limit": 1}
        return Call("GET", self._path("memories"), first_text, params)


def _write(path: str, body: bytes, wait: bool, imported: bool) -> Call[Written]:
    """Describe a write that is safe to retry.

    Every attempt carries the same idempotency key, so the service stores the write once.
    """
    headers = {"Idempotency-Key": secrets.token_urlsafe(16)}
    headers |= {"X-Memory-Origin": "import"} if imported else {}
    params = without_none(wait=wait or None)
    return Call(
        "POST", path, Written._read, params, headers, body, repeatable=True, extract=_written
    )


def _written(response: httpx2.Response) -> Json:
    answer = response.json()
    return {
        "ids": answer["ids"] if "ids" in answer else [answer["id"]],
        "added": int(response.headers["X-Memory-Added"]),
        "redacted": answer["redacted"],
    }
