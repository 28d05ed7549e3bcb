"""The route that builds a whole prompt for a session."""

from typing import Any

from pydantic import Field

from memory_service.api.fields import SessionId, View, example, make_router
from memory_service.api.recall import SearchOptions, Snippet, snippet
from memory_service.domain.recall import Mode
from memory_service.prompt.budget import Overflow
from memory_service.prompt.layout import Tokens
from memory_service.service.context import Format
from memory_service.web.dependencies import ReadAccess, UseCases

router = make_router("Context")


class ContextBody(SearchOptions):
    model_config = example({"message": "Where do I live?", "system": "You are a travel agent."})

    message: str | None = None
    """What the user says now; it is not stored. Leave it out for an agent in mid-task."""
    system: str | None = None
    mode: Mode = "prompt"
    """`prompt` recalls only what helps with the message; `search`, the best memories anyway."""
    max_tokens: int = Field(8000, ge=1, le=10_000_000)
    """The budget for the whole prompt, in o200k_base tokens."""
    overflow: Overflow = "summarize"
    """For turns that do not fit: put a summary in their place, drop them, or refuse."""
    format: Format = "openai"


class Context(View):
    system: str | None = None
    """With `format: "anthropic"` only."""
    messages: list[dict[str, Any]]
    snippets: list[Snippet]
    """The memories that were recalled into the prompt, best first."""
    dropped: int
    """How many of the session's messages are not in the prompt."""
    degraded: list[str]
    """What was cut for lack of room, or was unavailable."""
    tokens: Tokens


@router.post("/sessions/{session}/context", response_model_exclude_unset=True)
def context(
    session: SessionId, access: ReadAccess, services: UseCases, body: ContextBody | None = None
) -> Context:
    """Build the messages for a model: rules, summary, scratchpad, recent turns and recall."""
    body = body or ContextBody()
    prompt = services.context.from_stored_session(
        access,
        session,
        message=body.message,
        system=body.system,
        max_tokens=body.max_tokens,
        overflow=body.overflow,
        format=body.format,
        options=body.to_query("", mode=body.mode),
    )
    return Context(
        messages=[dict(message) for message in prompt.messages],
        snippets=[snippet(found) for found in prompt.quoted],
        dropped=prompt.dropped,
        degraded=list(prompt.degraded),
        tokens=prompt.tokens,
        **({} if prompt.system is None else {"system": prompt.system}),
    )
