"""A client's own OpenAI messages as steps. Nothing in them is changed or checked."""

from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

from memory_service.context.cost import Message
from memory_service.context.steps import Conversation, Origin, Step, Turn
from memory_service.domain.memory import Memory


def supplied(messages: Sequence[Message], ids: Sequence[str | None], now: datetime) -> Conversation:
    """`ids` are those under which the messages are stored, as far as they are. `seq` is a place."""
    system = tuple(takewhile(lambda m: m.get("role") in ("system", "developer"), messages))
    groups: list[tuple[int, list[Turn]]] = []
    for place in range(len(system), len(messages)):
        turn = Turn(messages[place], Origin(id=ids[place] if place < len(ids) else None))
        if groups and turn.role not in ("user", "assistant"):
            groups[-1][1].append(turn)
        else:
            groups.append((place + 1, [turn]))
    steps = [Step(seq, tuple(turns)) for seq, turns in groups]
    requests = [step for step in steps if step.is_request]
    current = steps.pop() if steps and steps[-1].is_request else None
    return Conversation(
        system=system,
        current=current,
        earlier=reversed(steps),
        goal=requests[-1] if requests and current is None else None,
        opening=_as_memory(requests[0], now) if len(requests) > 1 else None,
    )


def _as_memory(step: Step, now: datetime) -> Memory:
    turn = step.turns[0]
    return Memory(
        id=turn.origin.id or "",
        kind="message",
        role="user",
        seq=step.seq,
        text=turn.text,
        created_at=now,
    )
