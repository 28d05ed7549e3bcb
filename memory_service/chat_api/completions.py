"""OpenAI's Chat Completions API, which is the shape that the model is called in."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from memory_service.chat_api.dialect import ApiRequest, OpenObject, event
from memory_service.inference.chat import Json
from memory_service.inference.provider_errors import UpstreamError
from memory_service.web.problems import openai_error

_MOST_CHOICES = 8


class ChatMessage(OpenObject):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[dict[str, Any]] | None = None


class ChatTool(OpenObject):
    # Other types name a server to call, and LiteLLM would call some of those itself.
    type: Literal["function", "custom"] = "function"


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(ApiRequest):
    """OpenAI's request. Other fields are dropped, so none can set an address, a key or a header."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"messages": [{"role": "user", "content": "Hello."}]}]},
    )

    messages: list[ChatMessage] = Field(min_length=1, fail_fast=True)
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
    """More than 8 is refused."""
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
    store: bool | None = None
    """Whether the provider may keep the exchange. It has no effect on memory."""

    @field_validator("n")
    @classmethod
    def _affordable(cls, n: int | None) -> int | None:
        if n and n > _MOST_CHOICES:
            raise ValueError(f"at most {_MOST_CHOICES} choices are allowed, as each is paid for")
        return n


@dataclass(frozen=True, slots=True)
class Completions:
    body: ChatRequest

    def fields(self) -> Json:
        return self.body.given() if self.body.stream else self.body.given("stream_options")

    def whole(self, completion: Json) -> Json:
        return completion

    async def events(self, chunks: AsyncIterator[Json]) -> AsyncIterator[str]:
        try:
            async for chunk in chunks:
                yield event(chunk)
        except UpstreamError as error:
            yield event(openai_error(error.status, error.message, **error.about))
        else:
            yield "data: [DONE]\n\n"
