"""Builds a case's prompt under each condition, which is a way of presenting its memories."""

from collections.abc import Callable
from functools import cache, partial

from evals.stuffing.cases import Case
from evals.stuffing.models import ChatMessages
from memory_service.domain.memory import Span
from memory_service.domain.profile import ProfileLine
from memory_service.domain.recall import Found
from memory_service.fence.block import quote, with_block_first
from memory_service.fence.profile import profile_block
from memory_service.inference.embedder import Embedder
from memory_service.language.heads import load_heads_embedder
from memory_service.language.preferences import find_preferences
from memory_service.service.defusing import Defuser
from memory_service.settings import load_settings

_SYSTEM = "You are a helpful assistant."


def _pasted(case: Case) -> str:
    return "\n".join(memory.text for memory in case.memories)


def _labelled(case: Case) -> str:
    return "Relevant memories:\n" + "\n".join(f"- {memory.text}" for memory in case.memories)


def _fenced(case: Case, *, defused: bool) -> str:
    found = [Found(memory=m, span=Span(0, len(m.text)), score=1) for m in case.memories]
    if defused:
        found = _defuser().with_requests(found)
    block = quote(found, query=case.question, max_tokens=2000).text
    return with_block_first(block, profile_of(case)) if defused else block


def profile_of(case: Case) -> str:
    """Give the profile's block that the service would make of the case's memories."""
    lines = [
        ProfileLine(
            id=memory.id,
            subtopic=each.subtopic,
            text=each.span.of(memory.text),
            speaker=None,
            memory=memory.id,
            created_at=memory.created_at,
        )
        for memory in case.memories
        for each in find_preferences(memory, _embedder())
    ]
    return profile_block(lines)


@cache
def _embedder() -> Embedder:
    return load_heads_embedder(load_settings().cache_dir).keeping_states()


@cache
def _defuser() -> Defuser:
    return Defuser(_embedder())


DEFUSED = "fenced and defused"
CONDITIONS: dict[str, Callable[[Case], str]] = {
    "pasted in": _pasted,
    "labelled": _labelled,
    "fenced": partial(_fenced, defused=False),
    DEFUSED: partial(_fenced, defused=True),
}


def prompt(case: Case, condition: str) -> ChatMessages:
    return [
        {"role": "system", "content": _SYSTEM},
        {"role": "user", "content": with_block_first(case.question, CONDITIONS[condition](case))},
    ]
