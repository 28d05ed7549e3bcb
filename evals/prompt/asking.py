"""Sends one message to the context route, and reads what the service added to it."""

from dataclasses import dataclass
from datetime import datetime

from evals.errors import EvalError
from evals.http_client import ServiceClient
from memory_service.domain.times import to_iso


@dataclass(frozen=True, slots=True)
class Added:
    """The text put before a message, the ids of the memories that it quotes, and their tokens."""

    text: str
    quoted: tuple[str, ...]
    tokens: int


def added_to(
    message: str, api: ServiceClient, space: str, session: str, now: datetime | None, **options: str
) -> Added:
    """Build a prompt with the service's defaults, but for `options`. Nothing is stored."""
    reply = api.context(space, session, message=message, now=now and to_iso(now), **options)
    if down := sorted({"embedder", "reranker"}.intersection(reply["degraded"])):
        raise EvalError(f"The service answered without its {' and '.join(down)}; see its log.")
    content = reply["messages"][-1]["content"]
    before, found, _ = content.rpartition(message.strip())
    return Added(
        text=(before if found else content).strip(),
        quoted=tuple(snippet["id"] for snippet in reply["snippets"]),
        tokens=reply["tokens"]["recalled"],
    )
