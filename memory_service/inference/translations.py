"""LiteLLM's translations of the Responses and Messages APIs to and from Chat Completions.

Memory is added between the two directions, so they are called one by one rather than through
LiteLLM's own entry points. They are not its public API: tests/chat_api shows when one moves.
Constructing either class loads LiteLLM, which blocks.
"""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from memory_service.inference.chat import Json, route_of
from memory_service.inference.llm import Llm, litellm

_RESPONSES = "responses.litellm_completion_transformation"
_MESSAGES = "llms.anthropic.messages.adapters"


class ResponsesTranslation:
    """Translates one request of OpenAI's Responses API, and its answer.

    `options` are the request's fields apart from its `input`.
    """

    def __init__(self, llm: Llm, options: Mapping[str, Any]) -> None:
        self._llm, self._options = llm, dict(options)
        self._model, self._provider = route_of(llm)
        module = litellm(f"{_RESPONSES}.transformation")
        # LiteLLM would keep every call by its id, and show it to any space that names that id.
        module.TOOL_CALLS_CACHE.set_cache = lambda *_, **__: None
        self._config = module.LiteLLMCompletionResponsesConfig
        self._events = litellm(
            f"{_RESPONSES}.streaming_iterator"
        ).LiteLLMCompletionStreamingIterator

    def request(self, items: list[Json], *, continues: bool) -> Json:
        """Return a chat request's fields. If it `continues`, results may answer earlier calls."""
        options = self._options | {"previous_response_id": "earlier" if continues else None}
        fields: Json = self._config.transform_responses_api_request_to_chat_completion_request(
            model=self._model,
            input=items,
            responses_api_request=options,
            custom_llm_provider=self._provider,
            drop_params=True,
            api_base=self._llm.api_base,
        )
        return _chat_fields(fields)

    def response(self, completion: Json) -> Json:
        response = self._config.transform_chat_completion_response_to_responses_api_response(
            request_input=[],
            responses_api_request=self._options,
            chat_completion_response=completion,
        )
        return _as_json(response)

    async def events(self, chunks: AsyncIterator[Json]) -> AsyncIterator[Json]:
        async for event in self._events(self._model, _Chunks(chunks), [], self._options):
            yield _as_json(event)


class MessagesTranslation:
    """Translates one request of Anthropic's Messages API, and its answer."""

    def __init__(self, llm: Llm) -> None:
        self._llm = llm
        self._model, self._provider = route_of(llm)
        adapter = litellm(f"{_MESSAGES}.transformation").LiteLLMAnthropicMessagesAdapter
        self._adapter = adapter(keep_tool_errors=self._provider == "anthropic")
        self._events = litellm(f"{_MESSAGES}.streaming_iterator").AnthropicStreamWrapper
        self._long_names: dict[str, str] = {}  # of tools, by the short ones that OpenAI allows

    def request(self, body: Mapping[str, Any]) -> Json:
        fields, self._long_names = self._adapter.translate_anthropic_to_openai(
            {**body, "model": self._llm.model},
            custom_llm_provider=self._provider,
            api_base=self._llm.api_base,
            translate_bare_output_effort=True,
        )
        return _chat_fields(fields)

    def response(self, completion: Json) -> Json:
        answer = litellm().ModelResponse(**completion)
        return dict(self._adapter.translate_openai_response_to_anthropic(answer, self._long_names))

    async def events(self, chunks: AsyncIterator[Json]) -> AsyncIterator[Json]:
        async for event in self._events(_Chunks(chunks), self._model, self._long_names):
            yield event


class _Chunks:
    """Our chunks, in the guise of the stream that LiteLLM's translations expect."""

    logging_obj = None

    def __init__(self, chunks: AsyncIterator[Json]) -> None:
        self._chunks, self._as_chunk = chunks, litellm().ModelResponseStream

    def __aiter__(self) -> "_Chunks":
        return self

    async def __anext__(self) -> Any:
        return self._as_chunk(**await anext(self._chunks))


def _chat_fields(translated: Mapping[str, Any]) -> Json:
    """Leave out what says where a request goes, and make the messages plain."""
    fields = {k: v for k, v in translated.items() if k not in ("model", "custom_llm_provider")}
    return fields | {"messages": [_plain(_as_json(each)) for each in translated["messages"]]}


def _plain(message: Json) -> Json:
    """Write a message as the simplest servers take it: a lone text as a string, and no nulls."""
    match message.get("content"):
        case [{"type": "text", "text": str(text), **others}] if not others:
            message["content"] = text
    # Unsigned thinking is in `reasoning_content` too, and these blocks are no part of OpenAI's API.
    blocks = message.get("thinking_blocks") or ()
    message["thinking_blocks"] = [b for b in blocks if b.get("signature") or b.get("data")] or None
    for call in message.get("tool_calls") or ():
        call.pop("index", None)
    return {k: value for k, value in message.items() if value is not None or k == "content"}


def _as_json(value: Any) -> Json:
    return dict(value if isinstance(value, dict) else value.model_dump(mode="json", warnings=False))
