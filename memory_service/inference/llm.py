"""The optional LLM. This is the one module that imports LiteLLM, and only on first use."""

import importlib
import logging
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from memory_service.domain.errors import MemoryServiceError
from memory_service.metrics import LLM_TOKENS
from memory_service.settings import Settings
from memory_service.text.tokens import count_tokens

# Without these LiteLLM fetches tables from GitHub, and loads `.env` into the environment.
_SWITCHES = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",
}
_ADVICE = {
    400: "Check MEMORY_LLM_MODEL.",
    401: "Check MEMORY_LLM_API_KEY.",
    403: "Check MEMORY_LLM_API_KEY.",
    404: "Check MEMORY_LLM_MODEL and MEMORY_LLM_API_BASE.",
    429: "Its rate limit or its quota is used up.",
}

_loading = threading.Lock()


class LlmError(MemoryServiceError):
    """The call failed, or its answer is unusable.

    The message never quotes the provider, which may quote the prompt.
    """

    status = 502
    title = "The LLM failed"


class PromptTooLongError(LlmError):
    """The prompt does not fit the model's context window."""


@dataclass(frozen=True, slots=True)
class Llm:
    """The configured LLM, and how to reach it.

    `timeout` is the longest silence, in seconds, that a call waits through.
    """

    model: str
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 120

    @classmethod
    def of(cls, settings: Settings) -> "Llm | None":
        """Return the LLM that the settings name, or None."""
        if settings.llm_model is None:
            return None
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
        return cls(settings.llm_model, settings.llm_api_base, key, settings.llm_timeout)

    def connection(self) -> dict[str, Any]:
        """Return LiteLLM's arguments for every call. The queue or the client does retries."""
        key = self.api_key
        # A server of one's own often has no key, but OpenAI's client will not go without one.
        if self.api_base and self.model.startswith("openai/") and not os.getenv("OPENAI_API_KEY"):
            key = key or "none"
        return {
            "model": self.model,
            "api_base": self.api_base,
            "api_key": key,
            "timeout": self.timeout,
            "max_retries": 0,
            "drop_params": True,
        }

    def complete(self, messages: Sequence[Mapping[str, str]], *, use: str, max_tokens: int) -> str:
        """Call the LLM, and return its text, never empty. `use` labels the token metrics."""
        try:
            response = litellm().completion(
                messages=list(messages), max_tokens=max_tokens, **self.connection()
            )
            count_usage(use, response.model_dump().get("usage"))
            text = response.choices[0].message.content
        except Exception as error:
            raise self.translate(error) from None
        if not isinstance(text, str) or not text.strip():
            raise LlmError("The LLM's answer had no text.")
        return text.strip()

    def translate(self, error: Exception) -> LlmError:
        """Turn LiteLLM's error into one of ours that names the setting to check."""
        if isinstance(error, LlmError):
            return error
        errors, status = litellm().exceptions, getattr(error, "status_code", None)
        if isinstance(error, errors.ContextWindowExceededError) or status == 413:
            return PromptTooLongError("The prompt is too long for the LLM.")
        if isinstance(error, errors.Timeout):
            return LlmError(f"The LLM did not answer in {self.timeout:g} s (MEMORY_LLM_TIMEOUT).")
        if not isinstance(status, int):
            return LlmError(f"The call to the LLM failed ({type(error).__name__}).")
        advice = _ADVICE.get(status, "Check that it is running, and MEMORY_LLM_API_BASE.")
        return LlmError(f"The call to the LLM failed ({status} {type(error).__name__}). {advice}")


def count_usage(use: str, usage: Mapping[str, Any] | None) -> None:
    """Add a response's token counts to the metrics."""
    for direction, name in (("sent", "prompt_tokens"), ("received", "completion_tokens")):
        if usage and (tokens := usage.get(name) or 0) > 0:
            LLM_TOKENS.labels(use, direction).inc(tokens)


def litellm() -> Any:
    """Import and return LiteLLM. The first call takes seconds, so keep it off the event loop."""
    with _loading:
        return _imported()


@cache
def _imported() -> Any:
    count_tokens("")  # both set TIKTOKEN_CACHE_DIR, so they must not load at the same time
    os.environ.update(_SWITCHES)
    library: Any = importlib.import_module("litellm")
    library.suppress_debug_info = True
    library.turn_off_message_logging = True
    library.disable_hf_tokenizer_download = True
    # Its warnings and errors quote requests and responses.
    for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
        logging.getLogger(name).disabled = True
    return library
