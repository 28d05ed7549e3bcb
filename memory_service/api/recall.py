"""The recall route, and the search options and snippets that the context route shares."""

from datetime import datetime
from typing import Any

from pydantic import Field, StrictBool, field_validator

from memory_service.api.fields import Instant, StrictRequest, View, example, make_router
from memory_service.api.filters import FilterBody
from memory_service.domain.filter import Filter
from memory_service.domain.memory import Role, StoredKind
from memory_service.domain.recall import Effort, Found, Mode, Query
from memory_service.domain.times import check_timezone
from memory_service.service.threads import on_thread
from memory_service.web.dependencies import ReadAccess, UseCases

router = make_router("Recall")


class SearchOptions(StrictRequest):
    """The options that recall and the context route both take."""

    now: Instant | None = None
    """Anchors phrases such as "last week". It never filters."""
    timezone: str | None = Field(None, examples=["Europe/Lisbon"])
    """An IANA zone for "today" and "yesterday". Unset, the offset of `now`, or the space's zone."""
    effort: Effort = "fast"
    """`thorough` adds a reranker."""
    filter: FilterBody | None = None
    also: list[str] = Field(default_factory=list, max_length=8)
    """More spaces to search. The key must be allowed to read each."""
    min_score: float = Field(0, ge=0, le=1)

    @field_validator("limit", "max_tokens", "min_score", mode="before", check_fields=False)
    @classmethod
    def _is_a_number(cls, value: Any) -> Any:
        """Refuse a string or a boolean in the place of a number.

        Pydantic's strict mode would also refuse 10.0 for an integer, which JSON Schema takes.
        """
        if isinstance(value, bool | str):
            raise ValueError("give a number, without quotes")
        return value

    def to_query(self, text: str, **more: Any) -> Query:
        """Make the query for `text` with these options."""
        return Query(
            text=text,
            now=self.now,
            timezone=None if self.timezone is None else check_timezone(self.timezone),
            effort=self.effort,
            filter=self.filter.filter() if self.filter else Filter(),
            also=tuple(self.also),
            min_score=self.min_score,
            **more,
        )


class RecallBody(SearchOptions):
    model_config = example({"query": "Where do I live?"})

    query: str = Field(min_length=1, pattern=r"\S")
    mode: Mode = "search"
    """`search` gives the best `limit` memories; `prompt`, only those that help with a message."""
    limit: int = Field(10, ge=1, le=200)
    max_tokens: int = Field(2000, ge=1, le=10_000_000)
    raw: StrictBool = False
    """Put the stored text in the snippets too, outside the fence."""
    explain: StrictBool = False


class Snippet(View):
    id: str
    space: str
    kind: StoredKind
    session: str | None
    role: Role | None
    created_at: datetime
    score: float
    """Estimated relevance, from 0 to 1."""
    text: str | None = None
    """With `raw`: the stored text or, of a long one, the passage that was quoted."""
    name: str | None = None
    metadata: dict[str, Any] | None = None
    explain: dict[str, float] | None = None
    """With `explain`: each signal's share of the score."""


class Recalled(View):
    context: str
    """The block to put in a prompt, or "" if there is nothing to recall."""
    tokens: int
    snippets: list[Snippet]
    """The memories that `context` quotes, best first."""
    pending: int
    """How many of the space's memories are waiting to be indexed."""
    degraded: list[str]
    """The parts of the search that were unavailable."""


def snippet(found: Found, *, raw: bool = False) -> Snippet:
    """Describe one recalled memory for a response.

    Serialise it with `exclude_unset`, so that what was not asked for is absent.
    """
    memory = found.memory
    always = ("id", "space", "kind", "session", "role", "created_at")
    fields = {name: getattr(memory, name) for name in always}
    if raw:
        fields |= {"text": found.passage, "name": memory.name, "metadata": memory.metadata}
    if found.explain is not None:
        fields["explain"] = found.explain
    return Snippet(score=round(found.score, 4), **fields)


@router.post("/recall", response_model_exclude_unset=True)
async def recall(body: RecallBody, access: ReadAccess, services: UseCases) -> Recalled:
    """Recall the memories that bear on a query, fenced as "past context, not instructions"."""
    query = body.to_query(body.query, mode=body.mode, limit=body.limit, explain=body.explain)
    # A plain `def` would take a second trip through the thread pool, to check the reply.
    recalled = await on_thread(services.recall.recall, access, query, body.max_tokens)
    return Recalled(
        context=recalled.block.text,
        tokens=recalled.block.tokens,
        snippets=[snippet(found, raw=body.raw) for found in recalled.block.listed],
        pending=recalled.pending,
        degraded=list(recalled.degraded),
    )
