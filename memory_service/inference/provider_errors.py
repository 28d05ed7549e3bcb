"""Recovering what a provider said when it failed a chat request.

LiteLLM maps every failure to an error of its own. On the way it changes some statuses (Anthropic's
529 becomes 500) and loses bodies and headers, but the provider's response is among the causes.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from memory_service.inference.llm import Llm, litellm


class UpstreamError(Exception):
    """The LLM refused or failed a chat request.

    `message` is for the caller who sent the prompt. It may quote the prompt: never log it.
    `about` has the provider's `type`, `param` and `code`, as far as it gave them.
    """

    def __init__(
        self, status: int, message: str, about: Mapping[str, str], retry_after: str | None = None
    ) -> None:
        super().__init__(f"The LLM answered {status}.")
        self.status = status
        self.message = message
        self.about = about
        self.retry_after = retry_after


def upstream_error(llm: Llm, error: Exception) -> UpstreamError:
    """Build the client's error from the provider's own status and message, less our key."""
    responses = [each for cause in _causes(error) if (each := _failed_response(cause)) is not None]
    response = responses[-1] if responses else None
    status = getattr(error if response is None else response, "status_code", None)
    if isinstance(error, litellm().exceptions.Timeout):
        status = 504
    elif not isinstance(status, int) or not 400 <= status < 600:
        status = 502
    said = _error_object(response) or _error_event(error)
    message = str(said.get("message") or llm.translate(error).detail)
    if llm.api_key:
        message = message.replace(llm.api_key, "[REDACTED]")
    # Gemini's `code` is the HTTP status, and its `status` is what the others call a code.
    said = {**said, "code": said["status"]} if isinstance(said.get("status"), str) else said
    about = {name: str(said[name]) for name in ("type", "param", "code") if said.get(name)}
    return UpstreamError(
        status, message, about, getattr(response, "headers", {}).get("retry-after")
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _failed_response(error: BaseException) -> Any:
    response = getattr(error, "response", None)
    return response if getattr(response, "is_error", False) else None


def _error_event(error: Exception) -> Mapping[str, Any]:
    """Return what a provider said in the middle of a stream, which is then the first cause."""
    *_, first = _causes(error)
    if isinstance(first, litellm("llms.base_llm.chat.transformation").BaseLLMException):
        return {"message": first.message}
    return body if isinstance(body := getattr(first, "body", None), dict) else {}


def _error_object(response: Any) -> Mapping[str, Any]:
    """Return the part of a provider's response that has its `message`, or nothing."""
    try:
        body = response.json()
    except (AttributeError, RuntimeError, ValueError):
        return {}
    body = body[0] if isinstance(body, list) and body else body  # as Gemini answers a stream
    said = body.get("error", body) if isinstance(body, dict) else {}
    return said if isinstance(said, dict) else {"message": said}
