"""Bars, as positions that a template draws with SVG attributes: the policy allows no style."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memory_service.console.signals import FAMILIES, describe
from memory_service.service.context import Prompt

_PARTS_OF_A_PROMPT = {
    "system": "System prompt",
    "rules": "Standing rules",
    "summary": "Summary",
    "scratchpad": "Scratchpad",
    "window": "Conversation",
    "recalled": "Recalled",
}


@dataclass(frozen=True, slots=True)
class Segment:
    """`name` picks its colour. `start` and `width` are percentages of the bar."""

    name: str
    label: str
    amount: float
    start: float
    width: float


def budget(prompt: Prompt, max_tokens: int) -> list[Segment]:
    """The parts of a prompt in the order in which a model reads them, and then what is free."""
    tokens = prompt.tokens
    parts = [(name, label, getattr(tokens, name)) for name, label in _PARTS_OF_A_PROMPT.items()]
    return _stacked([*parts, ("free", "Free", max_tokens - tokens.total)])


def reasons(shares: Mapping[str, float]) -> list[Segment]:
    """What counted for a hit, by family and largest first, and then all that counted against."""
    families = defaultdict[str, float](float)
    for signal, share in shares.items():
        families[describe(signal).family if share > 0 else "against"] += abs(share)
    ordered = sorted(families.items(), key=lambda item: (item[0] == "against", -item[1]))
    return _stacked([(name, FAMILIES[name], amount) for name, amount in ordered if amount])


def _stacked(parts: Sequence[tuple[str, str, float]]) -> list[Segment]:
    whole = sum(amount for _, _, amount in parts)
    segments, start = [], 0.0
    for name, label, amount in parts:
        segments.append(Segment(name, label, amount, start, width := 100 * amount / whole))
        start += width
    return segments
