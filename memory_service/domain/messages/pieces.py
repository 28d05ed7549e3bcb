"""The pieces that a message is read into, and how they are joined into its text."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Literal

from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import Part, Span

Json = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Piece:
    """Prose, a tool call's arguments or a tool's result, with the digests of any files in it.

    A piece that is `incidental`, such as a citation, counts only in a message that has no other.
    """

    type: Literal["text", "tool_call", "tool_result"]
    text: str
    call_id: str | None = None
    tool: str | None = None
    is_error: bool = False
    attachments: tuple[str, ...] = ()
    incidental: bool = False


def prose(text: str | None) -> list[Piece]:
    """Make a piece of a text, unless it is empty."""
    return [Piece("text", text)] if text else []


def attachment(label: str, source: object) -> Piece:
    """Make a placeholder such as `[image]`, with a digest of the bytes or address behind it."""
    digest = blake2b(json.dumps(source, sort_keys=True).encode(), digest_size=16).hexdigest()
    return Piece("text", f"[{label}]", attachments=(digest,))


def call(tool: str, arguments: object, call_id: str | None) -> Piece:
    """Make a tool call. Arguments that are not a string already are written as JSON."""
    return Piece("tool_call", as_text({} if arguments is None else arguments), call_id, tool)


def result(
    content: Iterable[Piece], call_id: str | None, tool: str | None = None, *, failed: bool = False
) -> Piece:
    """Make one tool result out of the pieces that the tool returned."""
    pieces = list(content)
    text = "\n".join(piece.text for piece in pieces)
    return Piece("tool_result", text, call_id, tool, failed, attachments_of(pieces))


def attachments_of(pieces: Iterable[Piece]) -> tuple[str, ...]:
    return tuple(digest for piece in pieces for digest in piece.attachments)


def join(pieces: Iterable[Piece]) -> tuple[str, tuple[Part, ...]]:
    """Write the pieces one to a line, a call as `tool(arguments)`, and say where each one is.

    A message of prose alone has no parts.
    """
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


def as_text(value: object) -> str:
    """Return a string as it is, nothing as "", and any other value as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def first_of(holder: Json, *names: str) -> Any:
    """Return the first of these fields that is not null."""
    return next((holder[name] for name in names if holder.get(name) is not None), None)


def string(holder: Json, name: str, field: str) -> str | None:
    """Return a field that must be a string or null. `field` is the holder's place, for errors."""
    value = holder.get(name)
    if value is None or isinstance(value, str):
        return value
    raise invalid(f"{field}.{name}", "a string")


def tool_name(holder: Json, field: str, name: str = "name") -> str:
    if not (tool := string(holder, name, field)):
        raise invalid(f"{field}.{name}", "the tool's name")
    return tool


def objects(holder: Json, name: str, field: str) -> list[tuple[Json, str]]:
    """Return the items of a field that must be a list of objects or null, each with its place."""
    items = holder.get(name) or []
    if not isinstance(items, list):
        raise invalid(f"{field}.{name}", "a list")
    places = [f"{field}.{name}.{number}" for number in range(len(items))]
    return [(an_object(item, place), place) for item, place in zip(items, places, strict=True)]


def an_object(value: object, field: str) -> Json:
    if not isinstance(value, dict):
        raise invalid(field, "an object")
    return value


def invalid(field: str, expected: str) -> InvalidError:
    return InvalidError(f"{field} must be {expected}.", field=field)
