"""Anthropic's Messages API."""

from collections.abc import AsyncIterator, Iterator
from itertools import groupby
from typing import Any, Literal

from pydantic import ConfigDict, Field

from memory_service.chat_api.dialect import ApiRequest, OpenObject, event, translated, unsupported
from memory_service.domain.messages import anthropic, parse_message
from memory_service.domain.messages.content import read_block
from memory_service.inference.chat import Json
from memory_service.inference.llm import Llm
from memory_service.inference.provider_errors import UpstreamError
from memory_service.inference.translations import MessagesTranslation
from memory_service.web.problems import anthropic_error

# Other models do not sign their reasoning, and Pydantic AI sends such a block back as plain words.
_NO_SIGNATURE = "unsigned"
_TRANSLATED_BLOCKS = {
    "system": ("text",),
    "user": ("text", "image", "document", "tool_result"),
    "assistant": ("text", "thinking", "redacted_thinking", "tool_use"),
}


class AnthropicMessage(OpenObject):
    role: Literal["user", "assistant", "system"]
    content: str | list[dict[str, Any]]


class AnthropicTool(OpenObject):
    name: str = ""
    type: str | None = None
    """`custom`, if given. The tools that Anthropic defines or runs are refused."""


class MessagesRequest(ApiRequest):
    """Anthropic's request. Other fields are dropped; `container` and `mcp_servers` are refused."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"max_tokens": 1000, "messages": [{"role": "user", "content": "Hello."}]}]
        },
    )

    messages: list[AnthropicMessage] = Field(min_length=1, fail_fast=True)
    max_tokens: int = Field(ge=1)
    system: str | list[dict[str, Any]] | None = None
    tools: list[AnthropicTool] | None = Field(None, fail_fast=True)
    tool_choice: dict[str, Any] | None = None
    thinking: dict[str, Any] | None = None
    output_config: dict[str, Any] | None = None
    output_format: dict[str, Any] | None = None
    stop_sequences: list[str] | None = None
    temperature: float | None = None
    top_p: float | None = None
    metadata: dict[str, Any] | None = None


class Messages:
    def __init__(self, body: MessagesRequest, llm: Llm) -> None:
        self._body, self._translation = body, MessagesTranslation(llm)

    def fields(self) -> Json:
        _refuse_hosted_features(self._body)
        given = self._body.given()
        given["messages"] = [
            translatable
            for number, message in enumerate(given["messages"])
            for translatable in _translatable(message, f"messages.{number}")
        ]
        fields = translated(lambda: self._translation.request(given), "messages")
        if given.get("tool_choice", {}).get("disable_parallel_tool_use") and "tools" in fields:
            fields["parallel_tool_calls"] = False
        return fields | ({"stream_options": {"include_usage": True}} if self._body.stream else {})

    def whole(self, completion: Json) -> Json:
        message = self._translation.response(completion)
        return message | {"content": [_signed(block) for block in message["content"]]}

    async def events(self, chunks: AsyncIterator[Json]) -> AsyncIterator[str]:
        try:
            async for each in self._translation.events(chunks):
                delta = {"delta": _signed(each["delta"])} if "delta" in each else {}
                yield event(each | delta, each["type"])
        except UpstreamError as error:
            yield event(anthropic_error(error.status, error.message), "error")


def _signed(part: Json) -> Json:
    """Give a thinking block, or the delta that ends one, a placeholder for a missing signature."""
    is_unsigned = part.get("type") in ("thinking", "signature_delta") and not part.get("signature")
    return part | {"signature": _NO_SIGNATURE} if is_unsigned else part


def _refuse_hosted_features(body: MessagesRequest) -> None:
    for name in ("container", "mcp_servers"):
        if (body.model_extra or {}).get(name):
            raise unsupported(name, "what Anthropic runs itself")
    for number, tool in enumerate(body.tools or ()):
        if tool.type not in (None, "custom"):
            advice = "Give a tool of your own, with an input_schema."
            raise unsupported(f"tools.{number}.type", "a tool that Anthropic defines", advice)


def _translatable(message: Json, field: str) -> Iterator[Json]:
    """Rewrite a message with only the blocks that LiteLLM translates, as it skips the others.

    A tool that Anthropic ran earlier becomes an ordinary call, and its result a message apart.
    """
    parse_message(message, session="unplaced", field=field)
    if isinstance(message["content"], str):
        yield message
        return
    blocks = [
        _block(block, message["role"], f"{field}.content.{number}")
        for number, block in enumerate(message["content"])
    ]
    for are_results, run in groupby(blocks, lambda block: block["type"] == "tool_result"):
        yield {"role": "user" if are_results else message["role"], "content": list(run)}


def _block(block: Json, role: str, field: str) -> Json:
    kind, source = block["type"], block.get("source")
    if isinstance(source, dict) and source.get("type") == "file":
        raise unsupported(field, "a file stored at Anthropic", "Send its bytes or its URL.")
    if kind == "tool_result" and isinstance(inside := block.get("content"), list):
        parts = ({"type": "text", "text": p} if isinstance(p, str) else p for p in inside)
        return block | {"content": [_block(part, "user", f"{field}.content") for part in parts]}
    if kind == "search_result" or (kind == "document" and _is_text(source)):
        words = [block.get("title"), *(piece.text for piece in read_block(block, field))]
        return {"type": "text", "text": "\n".join(str(each) for each in words if each)}
    if kind in _TRANSLATED_BLOCKS[role]:
        return block | {"signature": ""} if block.get("signature") == _NO_SIGNATURE else block
    match anthropic.read_block(block, kind, field) if role == "assistant" else None:
        case [piece] if piece.type == "tool_call":
            return block | {"type": "tool_use"}
        case [piece]:
            result = {"tool_use_id": piece.call_id, "is_error": piece.is_error}
            return {"type": "tool_result", "content": piece.text, **result}
    raise unsupported(f"{field}.type", f"this type of block, in a message of the {role}'s,")


def _is_text(source: object) -> bool:
    """Say whether a document is plain words, which more models can read than can read a file."""
    return isinstance(source, dict) and source.get("type") in ("text", "content")
