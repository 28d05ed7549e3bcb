"""LangChain's messages, as `model_dump`, `message_to_dict` and `dumpd` write them."""

from memory_service.domain.messages.content import read_block as read_common_block
from memory_service.domain.messages.content import read_hosted_output
from memory_service.domain.messages.pieces import (
    Json,
    Piece,
    an_object,
    call,
    objects,
    result,
    string,
)

# A `chat` message, which JavaScript calls `generic`, names its own role.
_ROLES = {
    **{name: name for name in ("system", "developer", "tool", "function")},
    **{"human": "user", "ai": "assistant", "chat": None, "generic": None},
}
_CALLS = ("tool_call", "tool_call_chunk", "invalid_tool_call", "server_tool_call")


def unwrap(message: Json, field: str) -> tuple[Json, str] | None:
    """Rewrite a LangChain message in OpenAI's shape, and give the place of its fields.

    Return None if it is not LangChain's.
    """
    match message:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": fields}:
            field += ".kwargs"
        case {"type": str(kind), "data": dict(fields)} if "content" not in message:
            field += ".data"
        case {"type": str(kind)} if message.get("role") is None:
            fields = message
        case _:
            return None
    kind = kind.removesuffix("Chunk").removesuffix("Message").lower()
    if kind not in _ROLES:
        return None
    fields = an_object(fields, field)
    # A provider's own form of the calls is kept here, beside LangChain's or in place of it.
    extra = an_object(fields.get("additional_kwargs") or {}, f"{field}.additional_kwargs")
    calls = [each for each, _ in objects(fields, "tool_calls", field)]
    calls += [
        {**each, "name": each.get("name") or "unknown", "args": each.get("args")}
        for each, _ in objects(fields, "invalid_tool_calls", field)
    ]
    return {
        **fields,
        "role": _ROLES[kind] or fields.get("role"),
        "tool_calls": calls or extra.get("tool_calls"),
        "function_call": None if calls else extra.get("function_call"),
        "refusal": extra.get("refusal"),
        "audio": extra.get("audio"),
    }, field


def read_block(block: Json, kind: str, field: str) -> list[Piece] | None:
    """Read one of LangChain's standard blocks for tools. Return None for any other block."""
    if kind in _CALLS:
        tool = string(block, "name", field) or "unknown"
        return [call(tool, block.get("args"), string(block, "id", field))]
    if kind == "server_tool_result":
        returned, failed = read_hosted_output(block.get("output")), block.get("status") == "error"
        return [result(returned, string(block, "tool_call_id", field), failed=failed)]
    if kind == "non_standard" and isinstance(value := block.get("value"), dict):
        return read_common_block({"type": kind, **value, "value": None}, f"{field}.value")
    return None
