"""Reading a chat message as the OpenAI or Anthropic SDK gives it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import Draft, Part, Role, Span

_TEXT_FIELD = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_PLACEHOLDER = {
    "image_url": "image",
    "input_image": "image",
    "input_audio": "audio",
    "input_file": "file",
}
# A model's private reasoning is not part of the conversation.
_UNSPOKEN = ("thinking", "redacted_thinking", "reasoning")


@dataclass(frozen=True, slots=True)
class _Piece:
    type: Literal["text", "tool_call", "tool_result"]
    text: str
    call_id: str | None = None
    tool: str | None = None
    is_error: bool = False


def parse_message(message: Mapping[str, Any], *, session: str, field: str = "message") -> Draft:
    """Flatten a message to one text, with the places of its tool calls and results.

    A user message that holds nothing but tool results, as Anthropic's do, gets the role `tool`.
    `field` is the message's place in the request, for errors.
    """
    role = message.get("role")
    if role not in get_args(Role):
        raise _invalid(f"{field}.role", f"one of {', '.join(get_args(Role))}")
    name = _string(message, "name", field)
    pieces = list(_content(message.get("content"), f"{field}.content"))
    if role == "tool" and all(piece.type == "text" for piece in pieces):
        call_id = _string(message, "tool_call_id", field)
        pieces = [_Piece("tool_result", _joined(pieces), call_id, name)]
    if refusal := _string(message, "refusal", field):
        pieces.append(_Piece("text", refusal))
    if message.get("audio"):
        pieces.append(_Piece("text", "[audio]"))
    pieces += _openai_calls(message, field)
    if role == "user" and pieces and all(piece.type == "tool_result" for piece in pieces):
        role = "tool"
    text, parts = _compose(pieces)
    return Draft(kind="message", session=session, role=role, name=name, text=text, parts=parts)


def parts_after_edit(parts: tuple[Part, ...], text: str) -> tuple[Part, ...]:
    """Keep a message's calls and results paired when `text` replaces all that it said."""
    if not parts:
        return ()
    whole, nothing = Span(0, len(text)), Span(len(text), len(text))
    tools = [replace(part, span=nothing) for part in parts if part.type != "text"]
    if tools and tools[0].type == "tool_result":
        return (replace(tools[0], span=whole), *tools[1:])
    return (Part("text", whole), *tools)


def _content(content: object, field: str) -> Iterator[_Piece]:
    if isinstance(content, str):
        if content:
            yield _Piece("text", content)
    elif isinstance(content, list):
        for number, block in enumerate(content):
            yield from _block(block, f"{field}.{number}")
    elif content is not None:
        raise _invalid(field, "a string, a list of parts or null")


def _block(block: object, field: str) -> Iterator[_Piece]:
    if isinstance(block, str):
        yield from _content(block, field)
        return
    if not isinstance(block, dict) or not isinstance(kind := block.get("type"), str):
        raise _invalid(field, "an object with a `type`")
    if kind in _TEXT_FIELD:
        if (text := _string(block, _TEXT_FIELD[kind], field)) is None:
            raise _invalid(f"{field}.{_TEXT_FIELD[kind]}", "a string")
        yield from _content(text, field)
    elif kind == "tool_use":
        arguments = _arguments(block.get("input"))
        yield _Piece("tool_call", arguments, _string(block, "id", field), _tool(block, field))
    elif kind == "tool_result":
        text = _joined(_content(block.get("content"), f"{field}.content"))
        call_id = _string(block, "tool_use_id", field)
        yield _Piece("tool_result", text, call_id, is_error=block.get("is_error") is True)
    elif kind in ("document", "search_result"):
        yield _Piece("text", _document(block, field) or f"[{kind}]")
    elif kind not in _UNSPOKEN:
        yield _Piece("text", f"[{_PLACEHOLDER.get(kind, kind)}]")


def _document(block: Mapping[str, Any], field: str) -> str:
    """The words of a plain-text document or a search result; a PDF has none to give."""
    source = block.get("source")
    holder = source if isinstance(source, dict) else block
    content = holder.get("data" if holder.get("type") == "text" else "content")
    return _joined(_content(content, f"{field}.source"))


def _openai_calls(message: Mapping[str, Any], field: str) -> Iterator[_Piece]:
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list):
        raise _invalid(f"{field}.tool_calls", "a list")
    if legacy := message.get("function_call"):
        calls = [*calls, {"function": legacy}]
    for number, call in enumerate(calls):
        place = f"{field}.tool_calls.{number}"
        function = (call.get("function") or call.get("custom")) if isinstance(call, dict) else None
        if not isinstance(function, dict):
            raise _invalid(place, "an object with a `function`")
        arguments = _arguments(function.get("arguments", function.get("input")))
        call_id = _string(call, "id", place)
        yield _Piece("tool_call", arguments, call_id, _tool(function, f"{place}.function"))


def _compose(pieces: list[_Piece]) -> tuple[str, tuple[Part, ...]]:
    """One piece a line, with a call written as `tool(arguments)`."""
    lines, parts, offset = [], [], 0
    for piece in pieces:
        before, after = (f"{piece.tool}(", ")") if piece.type == "tool_call" else ("", "")
        start = offset + len(before)
        span = Span(start, start + len(piece.text))
        parts.append(Part(piece.type, span, piece.call_id, piece.tool, piece.is_error))
        lines.append(before + piece.text + after)
        offset += len(lines[-1]) + 1
    plain = all(part.type == "text" for part in parts)
    return "\n".join(lines), () if plain else tuple(parts)


def _joined(pieces: Iterable[_Piece]) -> str:
    return "\n".join(piece.text for piece in pieces)


def _arguments(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps({} if value is None else value, ensure_ascii=False)


def _tool(holder: Mapping[str, Any], field: str) -> str:
    if not (name := _string(holder, "name", field)):
        raise _invalid(f"{field}.name", "the tool's name")
    return name


def _string(holder: Mapping[str, Any], name: str, field: str) -> str | None:
    value = holder.get(name)
    if value is None or isinstance(value, str):
        return value
    raise _invalid(f"{field}.{name}", "a string")


def _invalid(field: str, expected: str) -> InvalidError:
    return InvalidError(f"{field} must be {expected}.", field=field)
