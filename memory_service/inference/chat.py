"""The LLM as the chat endpoint uses it: asynchronous, in OpenAI's shapes, errors included.

`fields` are those of a chat request, and must have been allow-listed: LiteLLM takes addresses,
keys and callbacks as arguments too.
"""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from typing import Any

from memory_service.inference.llm import Llm, LlmError, count_usage, litellm


class UpstreamError(Exception):
    """The LLM refused or failed a chat request.

    `body` is for the caller who sent the prompt. It may quote the prompt: never log it.
    """

    def __init__(self, status: int, body: dict[str, Any], retry_after: str | None = None) -> None:
        super().__init__(f"The LLM answered {status}.")
        self.status = status
        self.body = body
        self.retry_after = retry_after


async def complete(llm: Llm, fields: Mapping[str, Any]) -> dict[str, Any]:
    """Call the LLM, and return its whole chat completion."""
    completion: dict[str, Any] = (await _call(llm, fields, stream=False)).model_dump()
    count_usage("chat", completion.get("usage"))
    return completion


async def stream(llm: Llm, fields: Mapping[str, Any]) -> AsyncGenerator[dict[str, Any], None]:
    """Call the LLM, and yield its chunks.

    Take the first before answering the client, so that a refusal keeps its status. Closing the
    generator hangs up on the LLM.
    """
    chunks = await _call(llm, fields, stream=True)
    try:
        begun = False
        async for chunk in chunks:
            body = chunk.model_dump(exclude_none=True)
            if not begun and _is_made_up(body, chunks):
                raise LlmError("The LLM's stream was empty. Check MEMORY_LLM_API_BASE.")
            begun = True
            count_usage("chat", body.get("usage"))
            yield body
    except Exception as error:
        raise _upstream(llm, error) from None
    finally:
        await chunks.aclose()


def _is_made_up(first: Mapping[str, Any], chunks: Any) -> bool:
    """Say whether LiteLLM invented this first chunk.

    Given no chunk at all, as by a web page at the wrong address, it reports a `stop`.
    """
    ends = any(choice.get("finish_reason") for choice in first.get("choices", ()))
    return ends and not (chunks.received_finish_reason or chunks.intermittent_finish_reason)


async def _call(llm: Llm, fields: Mapping[str, Any], *, stream: bool) -> Any:
    library = await asyncio.to_thread(litellm)
    try:
        return await library.acompletion(**{**fields, **llm.connection(), "stream": stream})
    except Exception as error:
        raise _upstream(llm, error) from None


def _upstream(llm: Llm, error: Exception) -> UpstreamError:
    """Build the client's error from the provider's own status and message, less our key."""
    status, response = getattr(error, "status_code", None), getattr(error, "response", None)
    if isinstance(error, litellm().exceptions.Timeout):
        status = 504
    elif not isinstance(status, int) or not 400 <= status < 600:
        status = 502
    said = _provider_error(response)
    message = str(said.get("message") or llm.translate(error).detail)
    body = {
        "message": message.replace(llm.api_key, "[REDACTED]") if llm.api_key else message,
        "type": said.get("type") or "api_error",
        "param": said.get("param"),
        "code": said.get("code"),
    }
    retry_after = getattr(response, "headers", {}).get("retry-after")
    return UpstreamError(status, {"error": body}, retry_after)


def _provider_error(response: Any) -> Mapping[str, Any]:
    """Return the `error` object of a provider's response, or an empty one."""
    try:
        said = response.json()["error"]
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError):
        return {}
    return said if isinstance(said, dict) else {"message": said}
