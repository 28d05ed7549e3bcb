"""What a message in OpenAI's shape costs in a prompt."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from memory_service.domain.messages.content import is_reasoning
from memory_service.text.tokens import count_tokens

Message = Mapping[str, Any]

# What chat templates add around each message and each tool call, and to start the reply.
PER_MESSAGE = 4
PER_CALL = 8
PER_PROMPT = 3
# An image, a sound or a file. Providers differ, and most charge less for an image.
PER_ATTACHMENT = 1200
# A call's id may be replaced after it was counted, by one of at most this size.
_SHORTEST_ID = 4
# Signatures and encrypted reasoning are long, but are not words that the model reads.
_OPAQUE_FIELDS = ("provider_specific_fields", "extra_content", "reasoning_items", "cache_control")
_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking_blocks", "reasoning_details")
_SIGNATURE_IN_ID = "__thought__"  # LiteLLM puts Gemini's after this, in a call's id


def text_of(message: Message) -> str:
    content = message.get("content")
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    return "\n".join(part["text"] for part in content if is_text(part))


def is_text(part: object) -> bool:
    return isinstance(part, dict) and isinstance(part.get("text"), str)


def json_cost(value: object) -> int:
    return count_tokens(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def prompt_cost(messages: Iterable[Message]) -> int:
    return PER_PROMPT + sum(map(message_cost, messages))


def message_cost(message: Message) -> int:
    # The same reasoning may stand in several fields, of which a provider is sent one.
    reasoning = max(_reasoning_cost(message.get(name)) for name in _REASONING_FIELDS)
    return PER_MESSAGE + reasoning + sum(_field_cost(*each) for each in message.items() if each[1])


def _reasoning_cost(value: object) -> int:
    if isinstance(value, list):
        return sum(map(_reasoning_cost, value))
    if isinstance(value, dict):
        return _reasoning_cost([value.get(name) for name in ("thinking", "text", "summary")])
    return count_tokens(value) if isinstance(value, str) else 0


def _part_cost(part: Any) -> int:
    if is_text(part):
        return 1 + count_tokens(part["text"])
    reasons = isinstance(part, dict) and is_reasoning(str(part.get("type")))
    return 1 + _reasoning_cost(part) if reasons else PER_ATTACHMENT


def _id_cost(call_id: object) -> int:
    unsigned = call_id.partition(_SIGNATURE_IN_ID)[0] if isinstance(call_id, str) else call_id
    return max(json_cost(unsigned), _SHORTEST_ID)


def _field_cost(name: str, value: Any) -> int:
    if name == "role" or name in _OPAQUE_FIELDS or name in _REASONING_FIELDS:
        return 0
    if name == "content" and isinstance(value, list):
        return sum(map(_part_cost, value))
    if name == "tool_calls" and isinstance(value, list):
        return sum(map(_call_cost, value))
    if name == "tool_call_id":
        return _id_cost(value)
    return json_cost(value) + (name != "content")


def _call_cost(call: Any) -> int:
    if not isinstance(call, dict) or not isinstance(function := call.get("function"), dict):
        return PER_CALL + json_cost(call)
    arguments = function.get("arguments")
    # Many templates, and Anthropic's shape, parse the arguments and write them out afresh.
    size = max(json_cost(arguments), json_cost(as_object(arguments)))
    return PER_CALL + _id_cost(call.get("id")) + json_cost(function.get("name")) + size


def as_object(arguments: object) -> dict[str, Any]:
    """Read a call's arguments as the JSON object that providers demand, however written."""
    if not isinstance(arguments, str):
        return arguments if isinstance(arguments, dict) else {}
    try:
        value = json.loads(arguments.strip() or "{}")
        # NaN and half an emoji both parse, but neither can be sent on.
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return {"input": arguments}
    return value if isinstance(value, dict) else {"input": arguments}
