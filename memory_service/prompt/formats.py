"""A stored session's prompt in the shape of each provider."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, groupby
from typing import Any

from memory_service.prompt.conversation import PromptTurn
from memory_service.prompt.cost import as_object

# Anthropic's messages must start with the user's. If they end with the assistant's, that is taken
# for the start of the answer, which newer models refuse.
OPENER = PromptTurn({"role": "user", "content": "[Conversation in progress]"})
CLOSER = PromptTurn({"role": "user", "content": "[Continue]"})

# The characters that Anthropic allows, and the length that OpenAI does.
_VALID_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")


def with_valid_ids(turns: Sequence[PromptTurn]) -> list[PromptTurn]:
    """Give a new id to each call whose own is malformed or used already, and to its result.

    A message's results follow it in the order of its calls.
    """
    used: set[str] = set()
    spare = (f"call_{number}" for number in count(1))
    unanswered: Iterator[str] = iter(())
    renamed = []
    for turn in turns:
        changes: dict[str, Any] = {}
        if "tool_calls" in turn.message:
            calls = [dict(call) for call in turn.message["tool_calls"]]
            for call in calls:
                while call["id"] in used or not _VALID_ID.fullmatch(call["id"]):
                    call["id"] = next(spare)
                used.add(call["id"])
            changes, unanswered = {"tool_calls": calls}, iter([call["id"] for call in calls])
        elif turn.role == "tool":
            changes = {"tool_call_id": next(unanswered)}
        message = {**turn.message, **changes}
        renamed.append(turn if message == turn.message else replace(turn, message=message))
    return renamed


def between_users_turns(turns: list[PromptTurn]) -> list[PromptTurn]:
    """Add `OPENER` if the first turn is not the user's, and `CLOSER` after the assistant's last."""
    first = next((n for n, turn in enumerate(turns) if turn.role != "system"), None)
    if first is None:
        return turns
    opener = [] if turns[first].role == "user" else [OPENER]
    closer = [CLOSER] if turns[-1].role == "assistant" else []
    return [*turns[:first], *opener, *turns[first:], *closer]


def for_anthropic(turns: Sequence[PromptTurn]) -> tuple[str, list[dict[str, Any]]]:
    """Convert to a system prompt, and messages that alternate between user and assistant."""
    system = "".join(turn.text for turn in turns if turn.role == "system")
    spoken = (turn for turn in turns if turn.role != "system")
    messages: list[dict[str, Any]] = []
    for is_assistant, run in groupby(spoken, lambda turn: turn.role == "assistant"):
        blocks = [block for turn in run for block in _content_parts(turn)]
        is_text = all(block["type"] == "text" for block in blocks)
        content = "\n\n".join(block["text"] for block in blocks) if is_text else blocks
        messages.append({"role": "assistant" if is_assistant else "user", "content": content})
    return system, messages


def _content_parts(turn: PromptTurn) -> Iterator[dict[str, Any]]:
    message = turn.message
    if turn.role == "tool":
        result = {"tool_use_id": message["tool_call_id"], "content": message["content"]}
        yield {"type": "tool_result", **result, **({"is_error": True} if turn.is_error else {})}
    elif message["content"]:
        yield {"type": "text", "text": message["content"]}
    for call in message.get("tool_calls", ()):
        name, arguments = call["function"]["name"], as_object(call["function"]["arguments"])
        yield {"type": "tool_use", "id": call["id"], "name": name, "input": arguments}
