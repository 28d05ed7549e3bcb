"""The optional LLM. This is the one module that imports LiteLLM, and only on first use."""

import importlib
import logging
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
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

# An answer that was cut short is asked for again, with this many times the room.
_MORE_ROOM = (1, 4)
_LEAST_OLLAMA_CONTEXT = 16_384
_OTHER_TOKENIZERS = 1.3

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

    `timeout` is the longest silence, in seconds, that a call waits through. `extra_params` name
    the fields that a chat request may pass to it beyond the usual ones.
    """

    model: str
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = 120
    extra_params: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Settings, asked: str = "") -> "Llm | None":
        """Return the model that was `asked` for if the owner lists it, else the usual one or None.

        The address and the key go only to models of the usual one's provider.
        """
        if (usual := settings.llm_model) is None:
            return None
        model = asked if asked in settings.llm_models else usual
        llm = cls(model, timeout=settings.llm_timeout, extra_params=settings.llm_extra_params)
        if model != usual and not ("/" in usual and model.startswith(usual.split("/")[0] + "/")):
            return llm
        key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else None
        return replace(llm, api_base=settings.llm_api_base, api_key=key)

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

    def context_for(self, prompt_tokens: int, answer_tokens: int) -> dict[str, int]:
        """Return the argument that asks Ollama for room, without which it cuts a prompt silently.

        Sizes are powers of two, since Ollama loads the model again for each new one.
        """
        if not self.model.startswith(("ollama/", "ollama_chat/")):
            return {}
        needed = int(prompt_tokens * _OTHER_TOKENIZERS) + answer_tokens
        return {"num_ctx": max(1 << (needed - 1).bit_length(), _LEAST_OLLAMA_CONTEXT)}

    def complete(self, messages: Sequence[Mapping[str, str]], *, use: str, max_tokens: int) -> str:
        """Call the LLM, and return its whole text, never empty. `use` labels the token metrics."""
        for times in _MORE_ROOM:
            text, finish_reason = self._ask(messages, use, max_tokens * times)
            if finish_reason == "length":
                continue
            if not isinstance(text, str) or not text.strip():
                raise LlmError("The LLM's answer had no text.")
            return text.strip()
        raise LlmError(f"The LLM's answer was cut short at {max_tokens * _MORE_ROOM[-1]:,} tokens.")

    def _ask(
        self, messages: Sequence[Mapping[str, str]], use: str, max_tokens: int
    ) -> tuple[object, str]:
        size = sum(count_tokens(message["content"]) for message in messages)
        arguments = self.connection() | self.context_for(size, max_tokens)
        try:
            response = litellm().completion(
                messages=list(messages), max_tokens=max_tokens, store=False, **arguments
            )
            count_usage(use, response.model_dump().get("usage"))
            return response.choices[0].message.content, response.choices[0].finish_reason
        except Exception as error:
            raise self.translate(error) from None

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


def litellm(module: str = "") -> Any:
    """Import and return LiteLLM, or one of its modules.

    The first call takes seconds, so keep it off the event loop.
    """
    with _loading:
        library = _imported()
    return importlib.import_module(f"litellm.{module}") if module else library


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
