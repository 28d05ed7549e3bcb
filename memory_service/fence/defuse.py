"""Putting a mark in the place of each request in a quote. The caller says where those are."""

import re
from collections.abc import Sequence

from memory_service.domain.memory import Span

MARK = "[request omitted]"

_SAYS_SOMETHING = re.compile(r"[^\W_]")


def defused(text: str, span: Span, requests: Sequence[Span]) -> str:
    """Give a span of a text with its requests marked, or "" if nothing else is left of it."""
    kept, position = [], span.start
    for start, end in sorted(requests):
        if start < span.end and position < end:
            kept.append(text[position : max(start, position)])
            position = end
    if not kept:
        return span.of(text)
    kept.append(text[position : span.end])
    if not any(map(_SAYS_SOMETHING.search, kept)):
        return ""
    between = [piece for piece in kept[1:-1] if piece.strip()]  # neighbours share one mark
    return MARK.join([kept[0], *between, kept[-1]])
