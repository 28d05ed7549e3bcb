"""The chat request, reduced to the fields that may safely reach LiteLLM."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

NO_MEMORY = ":no-memory"


class _AllowsExtraFields(BaseModel):
    model_config = ConfigDict(extra="allow")


class ChatMessage(_AllowsExtraFields):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[dict[str, Any]] | None = None


class ChatTool(_AllowsExtraFields):
    # Other types name a server to call, and LiteLLM would call some of those itself.
    type: Literal["function", "custom"] = "function"


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    """OpenAI's request. Other fields are dropped, so none can set an address, a key or a header."""

    model_config = ConfigDict(
        extra="ignore",
        use_attribute_docstrings=True,
        json_schema_extra={"examples": [{"messages": [{"role": "user", "content": "Hello."}]}]},
    )

    messages: list[ChatMessage] = Field(min_length=1, fail_fast=True)
    model: str = ""
    """Any name stands for MEMORY_LLM_MODEL. One that ends in `:no-memory` bypasses memory."""
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    tools: list[ChatTool] | None = Field(None, fail_fast=True)
    tool_choice: str | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    functions: list[dict[str, Any]] | None = None
    function_call: str | dict[str, Any] | None = None
    response_format: dict[str, Any] | None = None

    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    n: int | None = Field(None, ge=1, le=128)
    stop: str | list[str] | None = None
    temperature: float | None = None
    top_p: float | None = None
    frequency_penalty: float | None = None
    presence_penalty: float | None = None
    logit_bias: dict[str, int | float] | None = None
    logprobs: bool | None = None
    top_logprobs: int | None = None
    seed: int | None = None
    reasoning_effort: str | None = None
    verbosity: str | None = None
    prompt_cache_key: str | None = None
    safety_identifier: str | None = None
    user: str | None = None

    def for_llm(self) -> dict[str, Any]:
        """Return the fields to pass on: those that were given and are not empty."""
        own = {"model", "stream"} | (set() if self.stream else {"stream_options"})
        fields = self.model_dump(exclude_unset=True, exclude=own)
        return {name: value for name, value in fields.items() if value not in (None, [])}
