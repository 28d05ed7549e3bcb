"""Fitting the steps of a tool loop after a start that does not change.

Providers cache a prompt by its prefix, and Claude refuses signed thinking whose prefix has changed.
So the start, which is all up to the user's request, is planned without a look at the steps, and
leaves room for them. The steps are then added one by one, as each call of the loop added them, so
that every prompt begins with the whole of the one before. Only when a step no longer fits do older
ones give way: first their results, oldest first, and then the steps themselves.
"""

from collections.abc import Sequence
from dataclasses import replace

from memory_service.prompt.conversation import Conversation, TurnGroup
from memory_service.prompt.cost import prompt_cost

# Older steps give up more room than is needed, so that the next few calls change nothing.
_FULLEST_AFTER_A_CUT = 0.6
_OLD_RESULT_TOKENS = 60


def leaving_room(
    talk: Conversation, steps: Sequence[TurnGroup], room: int
) -> tuple[Conversation, int]:
    """Say how much of `room` the start is to leave to the steps, which is about a third.

    A request that takes more than the rest is cut, once the steps do not fit beside it.
    """
    room -= prompt_cost(talk.system)
    request = talk.current
    if request and steps and request.tokens + _size(steps) > room:
        request = request.fitted(room * 2 // 3) or request
    left = room - (request.tokens if request else 0)
    return replace(talk, current=request), max(min(room // 3, left // 2), 0)


def fit_steps(steps: Sequence[TurnGroup], room: int, max_tokens: int) -> list[TurnGroup] | None:
    """Fit the steps into `room`, by the rule above. None if the latest does not fit even alone."""
    kept: list[TurnGroup] = []
    used, added = 0, None
    for step in steps:
        added = step if used + step.tokens <= room else step.capped(max_tokens).fitted(room)
        if added is None or used + added.tokens > room:
            kept = _cut_to(kept, int(room * _FULLEST_AFTER_A_CUT) - added.tokens if added else 0)
            used = _size(kept)
        if added:
            kept.append(added)
            used += added.tokens
    return kept if added or not steps else None


def _cut_to(steps: Sequence[TurnGroup], room: int) -> list[TurnGroup]:
    kept, excess = list(steps), _size(steps) - room
    for place, step in enumerate(steps):
        if excess > 0:
            turns = (t.within(_OLD_RESULT_TOKENS) if t.role == "tool" else t for t in step.turns)
            kept[place] = replace(step, turns=tuple(turns))
            excess -= step.tokens - kept[place].tokens
    while kept and excess > 0:
        excess -= kept.pop(0).tokens
    return kept


def _size(steps: Sequence[TurnGroup]) -> int:
    return sum(step.tokens for step in steps)
