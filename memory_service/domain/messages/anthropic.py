"""Anthropic's tool blocks, for the caller's tools and for those that Anthropic runs itself."""

from memory_service.domain.messages.content import read_content, read_hosted_output
from memory_service.domain.messages.pieces import Json, Piece, call, result, string, tool_name


def read_block(block: Json, kind: str, field: str) -> list[Piece] | None:
    """Read a tool's use or result. Return None for any other block."""
    if kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
        return [call(tool_name(block, field), block.get("input"), string(block, "id", field))]
    content, failed = block.get("content"), block.get("is_error") is True
    if kind in ("tool_result", "mcp_tool_result"):
        returned, tool = read_content(content, f"{field}.content"), None
    elif kind.endswith("_tool_result") and "tool_use_id" in block:
        returned, tool = read_hosted_output(content), kind.removesuffix("_tool_result")
        failed = isinstance(content, dict) and "error_code" in content
    else:
        return None
    return [result(returned, string(block, "tool_use_id", field), tool, failed=failed)]
