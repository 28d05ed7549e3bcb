"""Reading a client's own OpenAI messages as a conversation, without changing them."""

from collections.abc import Sequence
from datetime import datetime
from itertools import takewhile

from memory_service.domain.memory import Memory
from memory_service.prompt.conversation import Conversation, PromptTurn, StoredAt, TurnGroup
from memory_service.prompt.cost import Message


def read_client_messages(
    messages: Sequence[Message], ids: Sequence[str | None], now: datetime
) -> tuple[Conversation, list[TurnGroup]]:
    """Group the messages, as a conversation up to the user's last request and the steps after it.

    `ids` are those under which they are stored, place for place. A group's `seq` is its place in
    the list, not in a stored session.
    """
    system = tuple(takewhile(lambda m: m.get("role") in ("system", "developer"), messages))
    runs: list[tuple[int, list[PromptTurn]]] = []
    for place in range(len(system), len(messages)):
        turn = PromptTurn(messages[place], StoredAt(id=ids[place] if place < len(ids) else None))
        if runs and turn.role not in ("user", "assistant"):
            runs[-1][1].append(turn)
        else:
            runs.append((place + 1, [turn]))
    groups = [TurnGroup(seq, tuple(turns)) for seq, turns in runs]
    requests = [place for place, group in enumerate(groups) if group.is_request]
    if not requests:
        return Conversation(system=system, earlier=iter(())), groups
    talk = Conversation(
        system=system,
        current=groups[requests[-1]],
        earlier=reversed(groups[: requests[-1]]),
        opening=_as_memory(groups[requests[0]], now) if len(requests) > 1 else None,
    )
    return talk, groups[requests[-1] + 1 :]


def _as_memory(group: TurnGroup, now: datetime) -> Memory:
    turn = group.turns[0]
    return Memory(
        id=turn.stored_at.id or "",
        kind="message",
        role="user",
        seq=group.seq,
        text=turn.text,
        created_at=now,
    )
