"""OpenAI's Chat Completions messages: reading their own fields, and writing a turn as one."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from memory_service.domain.memory import Memory, Part
from memory_service.domain.messages.pieces import (
    Json,
    Piece,
    attachment,
    call,
    first_of,
    invalid,
    objects,
    prose,
    string,
    tool_name,
)


def read_fields(message: Json, field: str) -> list[Piece]:
    """Read what a message holds beside its `content`: a refusal, audio and tool calls."""
    pieces = prose(string(message, "refusal", field))
    if audio := message.get("audio"):
        # An answer has the sound itself, and is sent back with the id alone.
        pieces.append(attachment("audio", audio.get("id") if isinstance(audio, dict) else audio))
    if message.get("images"):  # as LiteLLM and Ollama add them
        pieces.append(Piece("text", "[image]", incidental=True))
    pieces += (_call(*each) for each in objects(message, "tool_calls", field))
    if legacy := message.get("function_call"):
        pieces.append(_call({"function": legacy}, f"{field}.function_call"))
    return pieces


def as_openai(turn: Memory) -> list[dict[str, Any]]:
    """Write a stored turn as messages: one, unless it holds a tool's result and something more.

    OpenAI gives each result a message of its own. Results follow an assistant's message, which
    made the calls, and go before a user's.
    """
    if not turn.parts:
        return [_spoken(turn, turn.text, ())]
    by_result = sorted(turn.parts, key=lambda part: _is_result(part) == (turn.role == "assistant"))
    messages = []
    for are_results, run in groupby(by_result, _is_result):
        parts = list(run)
        if are_results:
            messages += [_result(turn, part) for part in parts]
        else:
            said = "\n".join(part.span.of(turn.text) for part in parts if part.type == "text")
            messages.append(_spoken(turn, said, [p for p in parts if p.type == "tool_call"]))
    return messages


def _call(given: Json, field: str) -> Piece:
    function = given.get("function") or given.get("custom")
    call_id = string(given, "id", field)
    if isinstance(function, dict):
        arguments = first_of(function, "arguments", "input")
        return call(tool_name(function, f"{field}.function"), arguments, call_id)
    if "args" in given:  # LangChain's form of the same list
        return call(tool_name(given, field), given["args"], call_id)
    raise invalid(field, "an object with a `function`")


def _is_result(part: Part) -> bool:
    return part.type == "tool_result"


def _spoken(turn: Memory, text: str, calls: Sequence[Part]) -> dict[str, Any]:
    message: dict[str, Any] = {"role": turn.role, "content": (text or None) if calls else text}
    if turn.name:
        message["name"] = turn.name
    if calls:
        message["tool_calls"] = [
            {
                "id": _call_id(part),
                "type": "function",
                "function": {"name": part.tool, "arguments": part.span.of(turn.text) or "{}"},
            }
            for part in calls
        ]
    return message


def _result(turn: Memory, part: Part) -> dict[str, Any]:
    return {"role": "tool", "tool_call_id": _call_id(part), "content": part.span.of(turn.text)}


def _call_id(part: Part) -> str:
    """Gemini's calls and results may have no id, and are then paired by the tool's name."""
    return part.call_id or f"call_{part.tool or 'tool'}"
