"""Reconciles an edit with what someone else wrote meanwhile, and marks how the two differ."""

import re
from difflib import SequenceMatcher
from itertools import accumulate, takewhile
from operator import eq

from memory_service.console.excerpts import Mark
from memory_service.domain.memory import Span

_TOKEN = re.compile(r"\w+|\s+|.")
_MOST_COMPARISONS = 4_000_000  # of a word with another; past that, the changed middle is one mark


def with_their_addition(base: str, mine: str, theirs: str) -> str | None:
    """Carry what they appended to `base` over to my edit of it. None if they did anything else."""
    if not theirs.startswith(base) or theirs == base:
        return None
    added = theirs.removeprefix(base)
    on_a_new_line = not base or base.endswith("\n") or added.startswith("\n")
    if on_a_new_line and mine:
        return mine.removesuffix("\n") + "\n" + added.removeprefix("\n")
    return mine + added


def differences(old: str, new: str) -> tuple[list[Mark], list[Mark]]:
    """Mark the words that only `old` has, and those that only `new` has."""
    was, now = _TOKEN.findall(old), _TOKEN.findall(new)
    head = _shared(was, now)
    tail = _shared(was[head:][::-1], now[head:][::-1])
    went, came = was[head : len(was) - tail], now[head : len(now) - tail]
    changes = [(0, len(went), 0, len(came))]
    if len(went) * len(came) <= _MOST_COMPARISONS:
        steps = SequenceMatcher(None, went, came).get_opcodes()
        changes = [step[1:] for step in steps if step[0] != "equal"]
    offset = sum(map(len, was[:head]))
    in_old, in_new = (list(accumulate(map(len, each), initial=offset)) for each in (went, came))
    return (
        [Mark(Span(in_old[start], in_old[end]), "del") for start, end, _, _ in changes],
        [Mark(Span(in_new[start], in_new[end]), "ins") for _, _, start, end in changes],
    )


def _shared(first: list[str], second: list[str]) -> int:
    """Count the tokens with which both begin."""
    return sum(takewhile(bool, map(eq, first, second)))
