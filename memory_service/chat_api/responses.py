"""OpenAI's Responses API."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from pydantic import ConfigDict, Field

from memory_service.chat_api.dialect import ApiRequest, OpenObject, event, translated, unsupported
from memory_service.chat_api.response_items import Output, answer_in_item_id, answer_in_response_id
from memory_service.domain.errors import InvalidError
from memory_service.domain.messages import openai_responses, parse_message
from memory_service.inference.chat import Json
from memory_service.inference.provider_errors import UpstreamError
from memory_service.inference.translations import ResponsesTranslation
from memory_service.service.chat.call import ChatCall
from memory_service.service.chat.continuing import AnswerName
from memory_service.web.problems import openai_error

_OWN_TOOLS = ("function", "custom", "namespace")
_TRANSLATED_ITEMS = (
    *("message", "reasoning", "function_call", "function_call_output"),
    *("custom_tool_call", "custom_tool_call_output"),
)
_HOSTED_FEATURES = {
    "background": ("a background response", "Wait for the answer, or stream it."),
    "conversation": ("a conversation at OpenAI", "Use previous_response_id, or send the history."),
    "prompt": ("a prompt stored at OpenAI", "Send its text as instructions."),
}


class ResponsesTool(OpenObject):
    type: str
    """`function`, `custom` or `namespace`. The tools that OpenAI defines or runs are refused."""


class ResponsesRequest(ApiRequest):
    """OpenAI's request. Other fields are dropped, or refused if they need OpenAI's own storage."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"input": "Hello."}]})

    input: str | list[dict[str, Any]] = Field(min_length=1)
    instructions: str | None = None
    previous_response_id: str | None = None
    """Continues that answer's session."""
    store: bool | None = None
    """If false, the exchange is remembered but cannot be continued by its id."""

    tools: list[ResponsesTool] | None = Field(None, fail_fast=True)
    tool_choice: str | dict[str, Any] | None = None
    parallel_tool_calls: bool | None = None
    text: dict[str, Any] | None = None
    reasoning: dict[str, Any] | None = None
    include: list[str] | None = None
    """Signed reasoning is always included, and nothing else can be."""

    max_output_tokens: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    metadata: dict[str, str] | None = None
    prompt_cache_key: str | None = None
    safety_identifier: str | None = None
    user: str | None = None

    @property
    def previous(self) -> AnswerName | None:
        given = self.previous_response_id
        return answer_in_response_id(given) if given else None


class Responses:
    def __init__(self, body: ResponsesRequest, call: ChatCall) -> None:
        self._body, self._call = body, call
        self._translation = ResponsesTranslation(call.llm, body.given("input"))

    def fields(self) -> Json:
        body = self._body
        _refuse_hosted_features(body)
        sent = (
            [{"role": "user", "content": body.input}] if isinstance(body.input, str) else body.input
        )
        stored = self._stored_items(sent)
        items = [
            translatable
            for number, item in enumerate(sent)
            for translatable in _translatable(item, stored, f"input.{number}")
        ]
        continues = body.previous is not None
        fields = translated(lambda: self._translation.request(items, continues=continues), "input")
        untranslated = {
            "prompt_cache_key": body.prompt_cache_key,
            "verbosity": (body.text or {}).get("verbosity"),
            "store": False if body.store is False else None,
            "stream_options": {"include_usage": True} if body.stream else None,
        }
        return fields | {name: value for name, value in untranslated.items() if value is not None}

    def whole(self, completion: Json) -> Json:
        return Output(self._call.answer).response(self._translation.response(completion))

    async def events(self, chunks: AsyncIterator[Json]) -> AsyncIterator[str]:
        output = Output(self._call.answer)
        try:
            async for given in self._translation.events(chunks):
                for each in output.events(given):
                    yield event(each, each["type"])
        except UpstreamError as error:
            for each in output.failure(openai_error(error.status, error.message, **error.about)):
                yield event(each, each["type"])

    def _stored_items(self, items: list[Json]) -> dict[str, Json]:
        """Make again the output of each stored answer that these items refer to, by item id."""
        references = (str(item.get("id")) for item in items if _type(item) == "item_reference")
        if not (names := set(filter(None, map(answer_in_item_id, references)))):
            return {}
        stored: dict[str, Json] = {}
        for name, message in self._call.chat.answers(self._call.access, names).items():
            completion = {"choices": [{"message": dict(message), "finish_reason": "stop"}]}
            response = Output(name).response(self._translation.response(completion))
            stored |= {item["id"]: item for item in response["output"]}
        return stored


def _refuse_hosted_features(body: ResponsesRequest) -> None:
    for name, about in _HOSTED_FEATURES.items():
        if (body.model_extra or {}).get(name):
            raise unsupported(name, *about)
    for number, tool in enumerate(body.tools or ()):
        if tool.type not in _OWN_TOOLS:
            advice = "Give a function of your own."
            raise unsupported(f"tools.{number}.type", "a tool that OpenAI defines", advice)


def _type(item: Json) -> object:
    return item.get("type") or ("item_reference" if item.keys() <= {"id", "type"} else "message")


def _translatable(item: Json, stored: dict[str, Json], field: str) -> Iterator[Json]:
    """Rewrite an item as those that LiteLLM translates faithfully.

    A tool that OpenAI ran earlier becomes an ordinary call and its output. LiteLLM would give it to
    the model as the assistant's words, or skip it.
    """
    if (kind := _type(item)) == "item_reference":
        yield from _referred_to(str(item.get("id")), stored, field)
        return
    parse_message(item, session="unplaced", field=field)
    if kind in _TRANSLATED_ITEMS:
        yield item
        return
    if not (pieces := openai_responses.read_item(item, str(kind), field)):
        raise unsupported(f"{field}.type", "this type of item")
    for piece in pieces:
        if piece.type == "tool_call":
            call = {"call_id": piece.call_id, "name": piece.tool, "arguments": piece.text}
            yield {"type": "function_call", **call}
        else:
            yield {"type": "function_call_output", "call_id": piece.call_id, "output": piece.text}


def _referred_to(item_id: str, stored: dict[str, Json], field: str) -> list[Json]:
    """Find an earlier answer's item. There is none if it was erased, or is reasoning not kept."""
    if answer_in_item_id(item_id) is None and not item_id.startswith("rs_"):
        raise InvalidError(
            f"{field} refers to an item that this service did not store. Send the item itself, as "
            "most clients do when `store` is false.",
            field=field,
        )
    return [stored[item_id]] if item_id in stored else []
