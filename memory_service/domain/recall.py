"""A search, and what it finds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from memory_service.domain.filter import Filter
from memory_service.domain.memory import Memory, Span

Effort = Literal["fast", "thorough"]
# The best memories whatever they are, or only those that help to answer a message.
Mode = Literal["search", "prompt"]
# Why prompt mode quoted nothing.
Silence = Literal["small_talk", "general_question", "nothing_relevant"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    """`now` anchors phrases such as "last week" and never filters; unset, it is the present."""

    text: str
    limit: int = 10
    mode: Mode = "search"
    now: datetime | None = None
    timezone: str | None = None
    effort: Effort = "fast"
    filter: Filter = field(default_factory=Filter)
    also: tuple[str, ...] = ()
    min_score: float = 0.0
    explain: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Found:
    """A memory and the `span` of it to quote. `explain` is each signal's share of the ranking."""

    memory: Memory
    span: Span
    score: float
    explain: Mapping[str, float] | None = None
    requests: tuple[Span, ...] = ()  # of the memory's text; a quote leaves them out

    @property
    def passage(self) -> str:
        return self.span.of(self.memory.text)


@dataclass(frozen=True, slots=True)
class Ranking:
    """Best first. `degraded` names each part of the search that was unavailable."""

    found: tuple[Found, ...] = ()
    degraded: tuple[str, ...] = ()
    silence: Silence | None = None


@dataclass(frozen=True, slots=True)
class FencedBlock:
    """A block that is ready for a prompt, its size, and what it quotes, best first."""

    text: str = ""
    tokens: int = 0
    quoted: tuple[Found, ...] = ()
    listed: tuple[Found, ...] = ()  # those, and the hits of which only a mark would be left
