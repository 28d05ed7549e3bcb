"""Reading one chat message, whichever framework made it."""

import re
from contextlib import suppress

from memory_service.domain.errors import InvalidError
from memory_service.domain.ids import check_id
from memory_service.domain.memory import Draft, Role
from memory_service.domain.messages import (
    ai_sdk,
    anthropic,
    gemini,
    langchain,
    openai_chat,
    openai_responses,
)
from memory_service.domain.messages.content import is_reasoning, read_block, read_content
from memory_service.domain.messages.pieces import (
    Json,
    Piece,
    attachments_of,
    invalid,
    join,
    prose,
    result,
    string,
)

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "developer",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "model": "assistant",
    "function": "tool",
    "human": "user",
    "ai": "assistant",
}

# One framework's message may hold another's blocks, as LangChain's hold each provider's.
_BLOCK_READERS = (
    langchain.read_block,
    anthropic.read_block,
    ai_sdk.read_block,
    openai_responses.read_block,
)
_THINKING = re.compile(r"\s*<think>.*?</think>\s*", re.DOTALL)
# Fields that are about a message, and so never hold what it says.
_BOOKKEEPING = (
    *("role", "type", "name", "id", "created_at", "createdAt", "metadata", "status", "phase"),
    *("tool_call_id", "annotations", "additional_kwargs", "response_metadata", "artifact"),
    *("provider_specific_fields", "providerOptions", "tools", "content", "parts"),
)
_WORD_FIELDS = ("text", "message", "body", "value", "prompt", "input", "output", "contents")
_LABEL = re.compile(r"[!-~]*")  # such as a model's name, a time or "stop"


def parse_message(message: Json, *, session: str, field: str = "message") -> Draft:
    """Flatten a message to one text, with the places of its tool calls and results.

    Reasoning is left out, and a file leaves a placeholder and a digest. A user's message of
    nothing but tool results gets the role `tool`. `field` is the message's place in the request:
    an `InvalidError` names the part of it that cannot be read.
    """
    message, field = langchain.unwrap(message, field) or (message, field)
    name = None
    if (pieces := _read_responses_item(message, field)) is not None:
        role: Role = "tool" if _are_results(pieces) else "assistant"
    else:
        role, name = _role(message, field), string(message, "name", field)
        pieces = _read_message(message, role, field)
    if role == "user" and _are_results(pieces):
        role = "tool"
    text, parts = join(pieces)
    return Draft(
        kind="message",
        session=session,
        role=role,
        name=name,
        text=text,
        parts=parts,
        attachments=attachments_of(pieces),
    )


def message_id(message: Json) -> str | None:
    """Return the id that a message gives itself, which the memory is then stored under.

    A Responses item's is passed over if it is another item's, a placeholder or unfit for a URL.
    """
    given = message.get("id")
    if not isinstance(given, str) and (unwrapped := langchain.unwrap(message, "message")):
        given = unwrapped[0].get("id")
    if not isinstance(given, str) or given == openai_responses.PLACEHOLDER_ID:
        return None
    if message.get("type") in openai_responses.HAS_ANOTHERS_ID:
        return None
    if is_typed(message):
        with suppress(InvalidError):
            return check_id(given, "id")
        return None
    return given


def is_typed(message: Json) -> bool:
    """Say whether a message is an object of a provider's or of LangChain's, who choose its id."""
    return "type" in message or "lc" in message


def _read_responses_item(message: Json, field: str) -> list[Piece] | None:
    if message.get("role") is not None or not (kind := string(message, "type", field)):
        return None
    return openai_responses.read_item(message, kind, field)


def _role(message: Json, field: str) -> Role:
    role = message.get("role")
    if role is None and message.get("parts") and "type" not in message:
        return "user"  # as Gemini takes it
    if not isinstance(role, str) or role not in _ROLES:
        raise invalid(f"{field}.role", f"one of {', '.join(_ROLES)}")
    return _ROLES[role]


def _read_message(message: Json, role: Role, field: str) -> list[Piece]:
    content = _read_body(message, field)
    beside = openai_chat.read_fields(message, field)
    if not (content or beside):
        _refuse_unread_words(message, field)
    if role == "assistant" and content and content[0].type == "text":
        thinking = _THINKING.match(content[0].text)
        content[:1] = prose(content[0].text[thinking.end() :]) if thinking else content[:1]
    if role == "tool" and all(piece.type == "text" for piece in content):
        call_id, failed = string(message, "tool_call_id", field), message.get("status") == "error"
        if message.get("content") and not (content or call_id):
            return beside  # such as the AI SDK's approval of a call, which is not its result
        content = [result(content, call_id, string(message, "name", field), failed=failed)]
    # LangChain lists a call both among the content and in `tool_calls`, which is the fuller.
    listed = {piece.call_id for piece in beside if piece.call_id}
    pieces = [p for p in content if p.type != "tool_call" or p.call_id not in listed] + beside
    return [piece for piece in pieces if not piece.incidental] or pieces


def _read_body(message: Json, field: str) -> list[Piece]:
    """Read `content`, or else `parts`, or else `text`."""
    content, parts = message.get("content"), message.get("parts")
    if content and not _is_more_than_content(parts):
        return read_content(content, f"{field}.content", _BLOCK_READERS)
    if parts:
        if not isinstance(parts, list):
            raise invalid(f"{field}.parts", "a list")
        return [p for n, part in enumerate(parts) for p in _read_part(part, f"{field}.parts.{n}")]
    text = message.get("text")
    return read_content(content, f"{field}.content") or prose(text if isinstance(text, str) else "")


def _is_more_than_content(parts: object) -> bool:
    """Say whether these are AI SDK 4's parts with tools, of which `content` has only the text."""
    return isinstance(parts, list) and any(
        isinstance(part, dict) and part.get("type") == "tool-invocation" for part in parts
    )


def _read_part(part: object, field: str) -> list[Piece]:
    if isinstance(part, dict) and "type" not in part:
        return gemini.read_part(part, field)
    return read_block(part, field, _BLOCK_READERS)


def _refuse_unread_words(message: Json, field: str) -> None:
    """Refuse a message in which nothing was found, if some other field may hold its words.

    With no `content` at all, any string may be the words. Beside an empty `content`, which models
    do answer with, a label such as `"finish_reason": "stop"` is not taken for them.
    """
    has_body = "content" in message or "parts" in message
    for name, value in message.items():
        if name in _BOOKKEEPING or is_reasoning(name):
            continue
        if _holds_words(value, labels_count=name in _WORD_FIELDS or not has_body):
            place = f"{field}.{name[:100]}"
            raise InvalidError(
                f"{field} has no content, and {place} is not a field that is read. Put the "
                "message's words in `content`.",
                field=place,
            )


def _holds_words(value: object, *, labels_count: bool) -> bool:
    if isinstance(value, str):
        return bool(value.strip()) and (labels_count or not _LABEL.fullmatch(value.strip()))
    inside = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(_holds_words(each, labels_count=labels_count) for each in inside)


def _are_results(pieces: list[Piece]) -> bool:
    return bool(pieces) and all(piece.type == "tool_result" for piece in pieces)
