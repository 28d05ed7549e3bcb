"""Computes the segments of the console's stacked bars.

Templates draw them with SVG attributes, because the content security policy forbids inline styles.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memory_service.console.signal_labels import FAMILIES, describe
from memory_service.service.context import Prompt


@dataclass(frozen=True, slots=True)
class Segment:
    """One part of a stacked bar.

    `name` picks its colour. `start` and `width` are percentages of the bar.
    """

    name: str
    label: str
    amount: float
    start: float
    width: float


def budget_bar(prompt: Prompt, max_tokens: int) -> list[Segment]:
    """Split a token budget into the parts that the prompt has, in order, and what is free."""
    tokens = prompt.tokens
    parts = [
        ("system", "System prompt", tokens.system),
        ("rules", "Rules and profile", tokens.rules),
        ("opening", "Opening request", prompt.opening_tokens),
        ("summary", "Summary", tokens.summary - prompt.opening_tokens),
        ("scratchpad", "Scratchpad", tokens.scratchpad),
        ("window", "Conversation", tokens.window),
        ("recalled", "Recalled", tokens.recalled),
        ("free", "Free", max_tokens - tokens.total),
    ]
    return _stacked([part for part in parts if part[2]])


def reasons_bar(shares: Mapping[str, float]) -> list[Segment]:
    """Split a hit's score by family of signal, largest first, and then what counted against."""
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
