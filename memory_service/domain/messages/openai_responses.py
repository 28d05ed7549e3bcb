"""The items of OpenAI's Responses API that are not messages: calls, their outputs and reasoning.

Each release of that API adds tools, so a call is known by the end of its type, not from a list.
"""

from memory_service.domain.messages.content import is_reasoning, read_hosted_output, read_output
from memory_service.domain.messages.pieces import (
    Json,
    Piece,
    attachment,
    call,
    first_of,
    prose,
    result,
    string,
    tool_name,
)

# The Agents SDK gives this id to every item from a model that is not behind the Responses API.
PLACEHOLDER_ID = "__fake_id__"
HAS_ANOTHERS_ID = ("item_reference", "local_shell_call_output")

# Items that steer the API, and in which nobody says anything.
_WORDLESS = (
    *("compaction", "compaction_trigger", "configuration_update", "current_time_reminder"),
    *("additional_tools", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response"),
)
_OUTPUT_FIELDS = ("output", "outputs", "results", "result", "tools", "error")
_NOT_ARGUMENTS = (
    *("type", "id", "call_id", "status", "name", "namespace", "caller", "agent", "execution"),
    *("container_id", "fingerprint", "pending_safety_checks", "index", *_OUTPUT_FIELDS),
)


def read_item(item: Json, kind: str, field: str) -> list[Piece] | None:
    """Read an item. Return None if `kind` is not a type of one."""
    if kind in _WORDLESS or is_reasoning(kind):
        return []
    if kind == "item_reference":
        return [attachment(kind, item.get("id"))]
    if kind.endswith("_output"):
        return [_output(item, field)]
    return read_block(item, kind, field) if kind != "program" else _call(item, kind, field)


def read_block(block: Json, kind: str, field: str) -> list[Piece] | None:
    """Read a call, which LangChain also puts inside a message. Return None for anything else."""
    return _call(block, kind.removesuffix("_call"), field) if kind.endswith("_call") else None


def _call(item: Json, tool: str, field: str) -> list[Piece]:
    """Read a call and, if OpenAI ran the tool itself, the result that is in the same item."""
    if tool in ("function", "custom_tool", "mcp"):
        tool, arguments = tool_name(item, field), first_of(item, "arguments", "input")
    else:
        given = {k: v for k, v in item.items() if v is not None and k not in _NOT_ARGUMENTS}
        arguments = first_of(given, "action", "operation", "arguments") or given
    made = call(tool, arguments, _call_id(item, field))
    is_hosted = "call_id" not in item and item["type"] not in ("function_call", "custom_tool_call")
    if not is_hosted:
        return [made]
    output = first_of(item, *_OUTPUT_FIELDS)
    if tool == "image_generation" and item.get("result"):
        returned = [attachment("image", item["result"])]
    else:
        returned = read_hosted_output(output) or prose(f"[{item.get('status') or 'completed'}]")
    return [made, result(returned, made.call_id, tool, failed=_failed(item))]


def _output(item: Json, field: str) -> Piece:
    output = first_of(item, *_OUTPUT_FIELDS)
    if isinstance(output, dict) and output.get("type") == "computer_screenshot":
        output = [output]
    returned = read_output(output, f"{field}.output")
    tool = string(item, "name", field)
    return result(returned, _call_id(item, field), tool, failed=_failed(item))


def _call_id(item: Json, field: str) -> str | None:
    return string(item, "call_id", field) or string(item, "id", field)


def _failed(item: Json) -> bool:
    return item.get("status") == "failed" or bool(item.get("error"))
