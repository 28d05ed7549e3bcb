"""Reads a message's speaker, text and time, in a framework's fields or in home-made ones."""

import json
from collections.abc import Callable
from contextlib import suppress

from memory_service.importers.conversations import FileMessage, draft_of
from memory_service.importers.records import BadRecordError, Json, first_of
from memory_service.importers.speakers import ROLES, label_of

ROLE_FIELDS = ("role", "from", "sender", "speaker", "author")
TIME_FIELDS = ("created_at", "timestamp", "time", "date", "create_time", "createdAt")
NO_ROLE = "it has no role"
NO_CONTENT = "it has no content"

_TEXT_FIELDS = ("content", "text", "value", "message")
_KEPT = ("name", "tool_calls", "tool_call_id", "function_call", "refusal", "metadata")
_IN_PLACE_OF_TEXT = {"tool_calls", "tool_call_id", "function_call", "refusal", "parts"}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat", "generic")


def has_speaker(record: Json) -> bool:
    return any(name in record for name in ROLE_FIELDS)


def is_message(record: Json) -> bool:
    """Say whether a record has a speaker, or is a message that is known by its type."""
    kind = str(record.get("type"))
    is_responses_item = kind == "reasoning" or kind.endswith(("_call", "_call_output"))
    return has_speaker(record) or is_langchain(record) or is_responses_item


def is_langchain(record: Json) -> bool:
    match record:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict()}:
            return "Message" in kind
        case {"type": str(kind), "data": dict()} | {"type": str(kind), "content": _}:
            return kind.removesuffix("MessageChunk").lower() in _LANGCHAIN_TYPES
    return False


def read_message(role_of: Callable[[str, Json], str | None], fields: Json) -> FileMessage:
    """Read a message. `role_of` says who a speaker is, given the name and the message."""
    if is_message(fields) and not has_speaker(fields):
        return _read_typed(fields)
    speaker = first_of(fields, *ROLE_FIELDS)
    if not isinstance(speaker, str) or not speaker.strip():
        raise BadRecordError(NO_ROLE)
    label = label_of(speaker)
    if (role := role_of(speaker.strip(), fields)) is None:
        raise BadRecordError(
            "its role is not user, assistant, tool, system or developer; say who "
            "that is with --user or --assistant"
        )
    body = {name: fields[name] for name in _KEPT if fields.get(name)}
    if label not in ROLES:  # "speaker": "Ann"
        body["name"] = speaker.strip()
    content = first_of(fields, *_TEXT_FIELDS)
    if label == "function_call" and (calls := _tool_calls(content)):
        body["tool_calls"], content = calls, None
    if isinstance(content, int | float):
        content = str(content)
    if not content and fields.get("parts"):
        body["parts"] = fields["parts"]
    if not (content or body.keys() & _IN_PLACE_OF_TEXT):
        known = any(name in fields for name in _TEXT_FIELDS)
        raise BadRecordError("empty" if known else NO_CONTENT, routine=known)
    former = body | {"role": ROLES.get(label, "user"), "content": content}
    said = former | {"role": role}
    return FileMessage(said, fields.get("id"), first_of(fields, *TIME_FIELDS), id_body=former)


def _read_typed(fields: Json) -> FileMessage:
    """Read a Responses item, or a message of LangChain's, which has no one place for a time."""
    if fields.get("type") == "reasoning":
        raise BadRecordError("the model's reasoning", routine=True)
    inner = first_of(fields, "kwargs", "data")
    inner = inner if isinstance(inner, dict) else fields
    holders = (fields, inner, inner.get("additional_kwargs"), inner.get("response_metadata"))
    times = (first_of(holder, *TIME_FIELDS) for holder in holders if isinstance(holder, dict))
    draft = draft_of(fields)  # so that its id does not depend on how it was dumped
    said = {"role": draft.role, "content": draft.text}
    return FileMessage(fields, time=next(filter(None, times), None), id_body=said)


def _tool_calls(text: str) -> list[Json]:
    """Parse the tool calls that ShareGPT writes as JSON in the text. Other text gives none."""
    with suppress(ValueError, TypeError, KeyError, RecursionError):
        calls = json.loads(text)
        return [
            {
                "id": f"call_{number}",
                "type": "function",
                "function": {"name": call["name"], "arguments": _arguments(call["arguments"])},
            }
            for number, call in enumerate(calls if isinstance(calls, list) else [calls])
        ]
    return []


def _arguments(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
