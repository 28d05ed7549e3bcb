"""The Vercel AI SDK's parts: those of a `UIMessage`, and those of a `ModelMessage`.

Version 4's spellings (`tool-invocation`, `args` and `result`) are read too.
"""

from memory_service.domain.messages.content import read_content, read_hosted_output, read_output
from memory_service.domain.messages.pieces import (
    Json,
    Piece,
    an_object,
    as_text,
    call,
    first_of,
    prose,
    result,
    string,
    tool_name,
)

_WORDLESS = ("step-start", "tool-approval-request", "tool-approval-response")
_DENIED = "[The call was denied.]"


def read_block(part: Json, kind: str, field: str) -> list[Piece] | None:
    """Read a part that only this SDK has. Return None for any other."""
    if kind in _WORDLESS:
        return []
    if kind == "source" or kind.startswith(("source-", "data-")):  # for the screen, not the model
        return [Piece("text", f"[{kind}]", incidental=True)]
    if kind == "tool-invocation" and "toolInvocation" in part:
        field += ".toolInvocation"
        part = an_object(part["toolInvocation"], field)
        return _invocation(part, tool_name(part, field, "toolName"), field)
    if kind.startswith("tool-") and "state" in part:
        return _invocation(part, kind.removeprefix("tool-"), field)
    if kind in ("dynamic-tool", "tool-call"):
        return _invocation(part, tool_name(part, field, "toolName"), field)
    if kind == "tool-result":
        return [_result(part, field)]
    return None


def _invocation(part: Json, tool: str, field: str) -> list[Piece]:
    """Read a call and, where a `UIMessage` has it in the same part, its result."""
    call_id = string(part, "toolCallId", field)
    made = call(tool, first_of(part, "input", "args", "rawInput"), call_id)
    output = first_of(part, "output", "result")
    match part.get("state"):
        case "output-available" | "result" if part.get("providerExecuted"):
            return [made, result(read_hosted_output(output), call_id, tool)]
        case "output-available" | "result":
            return [made, result(read_output(output, f"{field}.output"), call_id, tool)]
        case "output-error":
            error = prose(string(part, "errorText", field))
            return [made, result(error, call_id, tool, failed=True)]
        case "output-denied":
            return [made, result(prose(_DENIED), call_id, tool, failed=True)]
    return [made]


def _result(part: Json, field: str) -> Piece:
    failed = part.get("isError") is True
    match part.get("output"):
        case {"type": "content", "value": content}:
            returned = read_content(content, f"{field}.output.value")
        case {"type": "execution-denied"}:
            returned, failed = prose(as_text(part["output"].get("reason")) or _DENIED), True
        case {"type": str(form), "value": value}:
            returned, failed = prose(as_text(value)), form.startswith("error")
        case _:
            returned = read_output(first_of(part, "output", "result"), f"{field}.output")
    call_id, tool = string(part, "toolCallId", field), string(part, "toolName", field)
    return result(returned, call_id, tool, failed=failed)
