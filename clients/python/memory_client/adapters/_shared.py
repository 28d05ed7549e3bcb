"""What every adapter does: fetch memory for a message, and handle the service's failures."""

import asyncio
import logging
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, get_args

from memory_client import AsyncClient, Client, Context, Filter, MemoryServiceError, SetupError

OnError = Literal["raise", "continue"]

_log = logging.getLogger("memory_client")
# The context of a session with no turns is just what every prompt starts with.
_NO_SESSION = f"empty-{secrets.token_hex(8)}"


@dataclass(frozen=True)
class Recalled:
    """What to add to a prompt: `rules` after the system's text, and `block` before the user's."""

    rules: str = ""
    block: str = ""


@dataclass(frozen=True)
class Options:
    """An adapter's options, with the calls to the service that they govern."""

    on_error: OnError
    max_tokens: int

    def __post_init__(self) -> None:
        if self.on_error not in get_args(OnError):
            raise SetupError('on_error must be "raise" or "continue".')

    @contextmanager
    def reporting(self, outcome: str) -> Iterator[None]:
        """Let a failure of the service through, or log it with its `outcome` and go on."""
        try:
            yield
        except MemoryServiceError as error:
            if self.on_error == "raise":
                raise
            _log.warning("%s %s", outcome, error.detail)

    def recall(self, memory: Client, session: str, text: str, shown: Collection[str]) -> Recalled:
        """Fetch the rules, the profile, the scratchpad and whatever helps to answer `text`.

        `shown` lists the user's stored messages that the prompt holds. If the session's opening is
        among them, only the rest of the space is searched. If not, the framework has dropped turns
        or keeps no history, and the session is searched too.
        """
        with self.reporting("Going on without memory."):
            standing = memory.context(_NO_SESSION, max_tokens=self.max_tokens)
            if not text.strip():
                return _recalled(standing, "")
            is_whole = bool(shown) and memory._opening(session) in shown
            found = memory.recall(text, **self._search(session, is_whole))
            return _recalled(standing, found.context)
        return Recalled()

    async def recall_async(
        self, memory: Client | AsyncClient, session: str, text: str, shown: Collection[str]
    ) -> Recalled:
        if isinstance(memory, Client):
            return await asyncio.to_thread(self.recall, memory, session, text, shown)
        with self.reporting("Going on without memory."):
            standing = await memory.context(_NO_SESSION, max_tokens=self.max_tokens)
            if not text.strip():
                return _recalled(standing, "")
            is_whole = bool(shown) and await memory._opening(session) in shown
            found = await memory.recall(text, **self._search(session, is_whole))
            return _recalled(standing, found.context)
        return Recalled()

    def store(self, memory: Client, session: str, messages: Sequence[Any]) -> None:
        if messages:
            with self.reporting("The latest turns were not stored."):
                memory.add(session, messages)

    async def store_async(
        self, memory: Client | AsyncClient, session: str, messages: Sequence[Any]
    ) -> None:
        if isinstance(memory, Client):
            await asyncio.to_thread(self.store, memory, session, messages)
        elif messages:
            with self.reporting("The latest turns were not stored."):
                await memory.add(session, messages)

    def _search(self, session: str, is_whole: bool) -> dict[str, Any]:
        others = Filter(exclude_session=session) if is_whole else None
        return {"mode": "prompt", "filter": others, "max_tokens": self.max_tokens}


def paragraphs(*texts: str | None) -> str:
    """Join the texts that are not empty."""
    return "\n\n".join(filter(None, texts))


def with_text_first(text: str, content: str | Sequence[Any], part: Any) -> str | list[Any]:
    """Put `text` before a message's content. If that is a list, `part` is the text as an item."""
    return paragraphs(text, content) if isinstance(content, str) else [part, *content]


def _recalled(standing: Context, found: str) -> Recalled:
    said = {message["role"]: message["content"] for message in standing.messages}
    return Recalled(said.get("system", ""), paragraphs(said.get("user"), found))
