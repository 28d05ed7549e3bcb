"""The LLM as the chat routes use it: asynchronous, and in the shapes of Chat Completions.

`fields` are those of a chat request, and must have been allow-listed: LiteLLM takes addresses,
keys and callbacks as arguments too. Await `load` before anything else here.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from typing import Any

from memory_service.inference.llm import Llm, LlmError, count_usage, litellm
from memory_service.inference.provider_errors import upstream_error

Json = dict[str, Any]


async def load() -> None:
    """Load LiteLLM, without using up the threads that requests share meanwhile."""
    await asyncio.to_thread(litellm)


def route_of(llm: Llm) -> tuple[str, str]:
    """Return the model's name at its provider, and LiteLLM's name for that provider."""
    try:
        model, provider, *_ = litellm().get_llm_provider(llm.model, api_base=llm.api_base)
    except Exception as error:
        raise upstream_error(llm, error) from None
    return model, provider


def unsupported(llm: Llm, fields: Mapping[str, Any]) -> list[str]:
    """List those of OpenAI's fields that LiteLLM will drop, since the provider lacks them."""
    supported = litellm().get_supported_openai_params(*route_of(llm))
    if supported is None:
        return []
    # LiteLLM honours the stream's options itself, and `store` is moot for a provider without it.
    kept = {*supported, *llm.extra_params, "messages", "stream_options", "store"}
    return [n for n in fields if n in litellm().OPENAI_CHAT_COMPLETION_PARAMS and n not in kept]


def may_pass(llm: Llm, name: str) -> bool:
    """Say whether the owner allows a field, and LiteLLM would pass it on rather than act on it."""
    return name in llm.extra_params and name not in litellm("types.utils").all_litellm_params


async def complete(llm: Llm, fields: Mapping[str, Any]) -> Json:
    """Call the LLM, and return its whole chat completion."""
    completion: Json = (await _call(llm, fields, stream=False)).model_dump()
    if not completion.get("choices"):
        raise upstream_error(llm, LlmError("The LLM's answer had no choices."))
    count_usage("chat", completion.get("usage"))
    return completion


async def stream(llm: Llm, fields: Mapping[str, Any]) -> AsyncGenerator[Json, None]:
    """Call the LLM, and yield its chunks.

    Take the first before answering the client, so that a refusal keeps its status. Closing the
    generator hangs up on the LLM.
    """
    chunks = await _call(llm, fields, stream=True)
    _keep_refusals(chunks)
    endings = _Endings(chunks) if (fields.get("n") or 1) > 1 else None
    try:
        body = None
        async for chunk in chunks:
            is_first, body = body is None, chunk.model_dump(exclude_none=True)
            if is_first and _is_made_up(body, chunks):
                raise LlmError("The LLM's stream was empty. Check MEMORY_LLM_API_BASE.")
            count_usage("chat", body.get("usage"))
            for each in endings.around(body) if endings else (body,):
                yield each
        for each in endings.due(body) if endings and body else ():
            yield each
    except Exception as error:
        raise upstream_error(llm, error) from None
    finally:
        await chunks.aclose()


def assembled(chunks: Sequence[Json]) -> Json:
    """Join the chunks of one choice into its message, with any calls and signed reasoning."""
    try:
        parsed = [litellm().ModelResponseStream(**chunk) for chunk in chunks]
        message: Json = litellm().stream_chunk_builder(parsed).choices[0].message.model_dump()
    except Exception as error:
        raise LlmError(f"The LLM's chunks make no message ({type(error).__name__}).") from None
    refusal = "".join(chunk["choices"][0]["delta"].get("refusal") or "" for chunk in chunks)
    return message | {"refusal": refusal or None}


def _keep_refusals(chunks: Any) -> None:
    """Stop LiteLLM from discarding, as empty, a chunk that has only a refusal's words."""
    has_more = chunks.is_chunk_non_empty

    def is_non_empty(completion: Any, response: Any, provided: Mapping[str, Any]) -> bool:
        choices = getattr(provided.get("original_chunk"), "choices", None) or ()
        refuses = any(getattr(choice.delta, "refusal", None) for choice in choices)
        return refuses or has_more(completion, response, provided)

    chunks.is_chunk_non_empty = is_non_empty


class _Endings:
    """Ends each choice of a stream as the provider did. LiteLLM ends only one of them."""

    def __init__(self, chunks: Any) -> None:
        self._due: dict[int, str] = {}
        self._are_seen = False
        create = chunks.chunk_creator

        def watch(chunk: Any) -> Any:
            for choice in getattr(chunk, "choices", None) or ():
                if choice.finish_reason:
                    self._due[choice.index], self._are_seen = choice.finish_reason, True
            return create(chunk=chunk)

        chunks.chunk_creator = watch

    def around(self, chunk: Json) -> Iterator[Json]:
        """Yield a chunk and the endings that are due, in place of LiteLLM's. Usage comes last."""
        for choice in chunk.get("choices", ()) if self._are_seen else ():
            choice.pop("finish_reason", None)
        if "usage" in chunk:
            yield from (*self.due(chunk), chunk)
            return
        if any(any(c["delta"].values()) or "finish_reason" in c for c in chunk["choices"]):
            yield chunk
        yield from self.due(chunk)

    def due(self, like: Json) -> Iterator[Json]:
        envelope = {name: value for name, value in like.items() if name != "usage"}
        due, self._due = self._due, {}
        for index, reason in due.items():
            yield envelope | {"choices": [{"index": index, "delta": {}, "finish_reason": reason}]}


def _is_made_up(first: Mapping[str, Any], chunks: Any) -> bool:
    """Say whether LiteLLM invented this first chunk.

    Given no chunk at all, as by a web page at the wrong address, it reports a `stop`.
    """
    ends = any(choice.get("finish_reason") for choice in first.get("choices", ()))
    return ends and not (chunks.received_finish_reason or chunks.intermittent_finish_reason)


async def _call(llm: Llm, fields: Mapping[str, Any], *, stream: bool) -> Any:
    # LiteLLM sends some of OpenAI's models through the Responses API, which stores by default.
    is_own_server = llm.api_base and not llm.model.startswith("azure/")
    defaults = {} if is_own_server else {"store": False}
    try:
        return await litellm().acompletion(
            **{**defaults, **fields, **llm.connection(), "stream": stream}
        )
    except Exception as error:
        raise upstream_error(llm, error) from None
