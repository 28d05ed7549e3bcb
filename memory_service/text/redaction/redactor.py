"""Applies the finders to prose and to JSON."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from memory_service.text.redaction import assignments, cards, credentials
from memory_service.text.redaction.spans import (
    PLACEHOLDER,
    Finder,
    placeholder,
    replace,
    words_before,
)

# A placeholder can uncover a word boundary, and so a neighbour. The bound keeps the time linear.
_PASSES = 4
_JSON_TOKEN = re.compile(
    r'(?P<scalar>"(?:[^"\\]++|\\.)*+"|-?[0-9][0-9.eE+-]*+)(?P<colon>\s*+:)?|[{}]', re.DOTALL
)


class Redactor:
    """Redacts secrets, personal data or both.

    Each method returns the redacted value and the number of placeholders that it added.
    """

    def __init__(self, secrets: bool, pii: bool) -> None:
        self._secrets = secrets
        self._finders: list[Finder] = []
        if secrets:
            self._finders += (
                credentials.private_keys,
                credentials.prefixed_keys,
                credentials.url_credentials,
                cards.card_numbers,
                assignments.assigned_secrets,
            )
        if pii:
            from memory_service.text.redaction import personal  # loads the numbering plans

            self._finders += personal.email_addresses, personal.ibans, personal.phone_numbers

    def text(self, text: str) -> tuple[str, int]:
        """Redact prose."""
        return self._labelled("", text)

    def json(self, value: Any) -> tuple[Any, int]:
        """Redact the keys and values of anything that JSON can hold."""
        document, total = self._document(json.dumps(value, ensure_ascii=False))
        return (json.loads(document) if total else value), total

    def arguments(self, text: str) -> tuple[str, int]:
        """Redact JSON so that it stays valid and keeps its layout. Anything else is prose."""
        try:
            json.loads(text, parse_int=str)
        except (ValueError, RecursionError):
            return self.text(text)
        return self._document(text)

    def _labelled(self, label: str, text: str) -> tuple[str, int]:
        """Redact `text`, letting the finders read `label` as the words before it."""
        total = 0
        for _ in range(_PASSES):
            whole = label + text
            spans = [
                span for find in self._finders for span in find(whole) if span.start >= len(label)
            ]
            if not spans:
                break
            whole, added = replace(whole, spans)
            text, total = whole[len(label) :], total + added
        return text, total

    def _value(self, key: str, value: str) -> tuple[str, int]:
        label = words_before(key, len(key))
        redacted, added = self._labelled(f"{label}\n", value)
        kind = assignments.kind_under(label, value) if self._secrets else None
        if kind is None or (added == 1 and PLACEHOLDER.fullmatch(redacted)):
            return redacted, added
        return placeholder(kind), 1

    def _document(self, document: str) -> tuple[str, int]:
        if not self._finders:
            return document, 0
        pieces: list[str] = []
        key, done, total = "", 0, 0
        suffixes = _unused_suffixes(document)
        for token in _JSON_TOKEN.finditer(document):
            if not (scalar := token["scalar"]):
                key = ""
                continue
            value = json.loads(scalar) if scalar[0] == '"' else scalar
            value, added = self.text(value) if token["colon"] else self._value(key, value)
            if token["colon"]:
                # Two secrets used as keys must not become one key, which would lose a value.
                key = value = value + next(suffixes) if added else value
            if added:
                pieces += document[done : token.start()], _json_string(value)
                done, total = token.end("scalar"), total + added
        return "".join(pieces) + document[done:], total


def _unused_suffixes(document: str) -> Iterator[str]:
    used = set(re.findall(r'#\d+(?=")', document))
    yield from (suffix for n in count(1) if (suffix := f"#{n}") not in used)


def _json_string(value: str) -> str:
    # A lone surrogate goes back to the escape that it came as.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
