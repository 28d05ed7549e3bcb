"""Redacting a message as it was sent, so that its provider will still take it back.

Three things set it apart from other JSON:

- Encoded bytes, such as an image or a signature, are not prose. Now and then a run of them looks
  like a key, and replacing that would break them, so they are left alone.
- A call's `arguments` are JSON inside a string, and must stay valid.
- A provider refuses signed reasoning that has been changed, and the encrypted copy would hold the
  secret anyway. So signed reasoning with a secret in it is dropped whole. A signed call or answer
  is redacted and loses only its signature, because the conversation makes no sense without it.
"""

import re
from collections.abc import Mapping
from typing import Any

from memory_service.domain.messages.content import is_reasoning
from memory_service.text.redaction import Redactor

_GEMINI_SIGNATURES = ("thought_signature", "thoughtSignature")  # which any part may have
_SIGNATURES = (*_GEMINI_SIGNATURES, "signature", "encrypted_content", "reasoningEncryptedContent")
# Where the AI SDK, LangChain and OpenAI-compatible servers put a provider's signature.
_SIGNATURE_HOLDERS = (
    *("providerMetadata", "callProviderMetadata", "providerOptions"),
    *("extras", "extra_content", "provider_specific_fields"),
)
_ENCODED_FIELDS = (
    *_SIGNATURES,
    *("data", "base64", "file_data", "image", "images", "result"),
    *("encrypted_index", "encrypted_stdout", "encryptedContent", "redactedData"),
)
_BASE64 = re.compile(r"[\w+/-]{256,}+={0,2}", re.ASCII)  # shorter, it could be a key
_DATA_URL = re.compile(r"data:[\w.+/;=-]{0,100};base64,[\w+/-]*+={0,2}", re.ASCII)
_LONGEST_KEY = 300


def redact_original(message: Mapping[str, Any], redactor: Redactor) -> tuple[dict[str, Any], int]:
    """Return the message with its secrets replaced, and the number that were found."""
    redaction = _Redaction(redactor)
    prose = redaction.prose_of(dict(message), "")
    redacted, found = redactor.json(prose)
    kept = redaction.restore(dict(message), prose, redacted, "")
    if kept is None:  # The item itself is reasoning. Its id stays, as the next item may need it.
        kept = {name: redacted[name] for name in ("type", "id") if name in redacted}
        kept["summary"] = []
    return kept, found + redaction.in_arguments


class _Redaction:
    """Takes what is not prose out of a message, and puts it back once the rest is redacted."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self.in_arguments = 0

    def prose_of(self, value: Any, key: str) -> Any:
        """Copy the value that `key` holds, with None for each string that is not prose."""
        if isinstance(value, dict):
            return {name: self.prose_of(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.prose_of(item, key) for item in value]
        if isinstance(value, str) and (key == "arguments" or self._is_encoded(value, key)):
            return None
        return value

    def restore(self, value: Any, prose: Any, redacted: Any, key: str) -> Any:
        """Put back what `prose_of` took out. Return None for a block that is to be dropped."""
        if isinstance(value, list):
            items = (self.restore(*each, key) for each in zip(value, prose, redacted, strict=True))
            pairs = zip(value, items, strict=True)
            return [item for was, item in pairs if item is not None or was is None]
        if isinstance(value, dict):
            kept = {
                new_name: self.restore(value[name], prose[name], redacted[new_name], name)
                for name, new_name in zip(value, redacted, strict=True)  # a key can be a secret
            }
            return kept if kept == value else _fit_to_keep(kept)
        if isinstance(value, str) and key == "arguments":
            value, found = self._redactor.arguments(value)
            self.in_arguments += found
        return value if prose is None else redacted

    def _is_encoded(self, value: str, key: str) -> bool:
        if _DATA_URL.fullmatch(value):
            return True
        if key not in _ENCODED_FIELDS or not _BASE64.fullmatch(value):
            return False
        return self._redactor.text(value[:_LONGEST_KEY])[0][0] == value[0]  # not one long key


def _fit_to_keep(changed: dict[str, Any]) -> dict[str, Any] | None:
    """Drop a redacted block if it is signed reasoning, and otherwise only its signatures."""
    kind = str(changed.get("type"))
    is_thought = changed.get("thought") is True or is_reasoning(kind) or kind == "compaction"
    if not is_thought or "role" in changed:
        return _without(_GEMINI_SIGNATURES, changed)
    return changed if _without(_SIGNATURES, changed) == changed else None


def _without(signatures: tuple[str, ...], block: Mapping[str, Any]) -> dict[str, Any]:
    """Copy a block without these fields, or any signature that a framework keeps for it."""
    return {
        name: _unsigned(value) if name in _SIGNATURE_HOLDERS else value
        for name, value in block.items()
        if not (name in signatures and value)
    }


def _unsigned(holder: Any) -> Any:
    if not isinstance(holder, dict):
        return holder
    return {k: _unsigned(value) for k, value in holder.items() if not (k in _SIGNATURES and value)}
