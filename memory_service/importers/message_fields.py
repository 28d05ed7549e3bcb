"""Reads a message's speaker and text, in OpenAI's, Anthropic's, ShareGPT's or home-made fields."""

import json
from contextlib import suppress
from unicodedata import normalize

from memory_service.importers.records import BadRecordError, Json, first_of

ROLE_FIELDS = ("role", "from", "sender", "speaker", "author")
TIME_FIELDS = ("created_at", "timestamp", "time", "date", "create_time", "createdAt")

_TEXT_FIELDS = ("content", "text", "value", "message")
_KEPT = ("name", "tool_calls", "tool_call_id", "function_call", "refusal", "metadata")
_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(
        ("assistant", "gpt", "chatgpt", "ai", "bot", "model", "bard", "bing"), "assistant"
    ),
    **dict.fromkeys(("tool", "function", "observation", "function_response"), "tool"),
    "function_call": "assistant",
    "system": "system",
    "developer": "developer",
}


def is_message(record: Json) -> bool:
    return any(name in record for name in ROLE_FIELDS)


def message_body(fields: Json) -> Json:
    """Build the message as the service takes it, without its id and its time."""
    speaker = first_of(fields, *ROLE_FIELDS)
    if not isinstance(speaker, str) or not speaker.strip():
        raise BadRecordError("it has no role")
    role = normalize("NFKC", speaker).lower().strip(" .:\t\r\n")
    if role not in _ROLES and "role" in fields:
        raise BadRecordError("its role is not user, assistant, tool, system or developer")
    body = {name: fields[name] for name in _KEPT if fields.get(name)}
    if role not in _ROLES:  # "speaker": "Ann"
        body["name"] = speaker.strip()
    content = first_of(fields, *_TEXT_FIELDS)
    if role == "function_call" and (calls := _tool_calls(content)):
        body["tool_calls"], content = calls, None
    if isinstance(content, int | float):
        content = str(content)
    if not (content or body.keys() & {"tool_calls", "tool_call_id", "function_call", "refusal"}):
        known = any(name in fields for name in _TEXT_FIELDS)
        raise BadRecordError("empty" if known else "it has no content", routine=known)
    return body | {"role": _ROLES.get(role, "user"), "content": content}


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
