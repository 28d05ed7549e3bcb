"""Applies the finders to prose and to JSON."""

import json
import re
from collections.abc import Iterator
from itertools import count
from typing import Any

from memory_service.text.redaction import (
    assignments,
    cards,
    commands,
    credentials,
    headers,
    markup,
    names,
    sentences,
    statements,
)
from memory_service.text.redaction.escapes import through_escapes
from memory_service.text.redaction.spans import (
    PLACEHOLDER,
    Finder,
    SensitiveSpan,
    outside_placeholders,
    placeholder,
    replace,
    words_before,
)

# A placeholder can uncover a word boundary, and so a neighbour. The bound keeps the time linear.
_PASSES = 4
_JSON_TOKEN = re.compile(
    r'(?P<scalar>"(?:[^"\\]++|\\.)*+"|-?[0-9][0-9.eE+-]*+)(?P<colon>\s*+:)?|[{}]', re.DOTALL
)
# These find a string by the strings around it, so they read a JSON document whole.
_ACROSS_STRINGS = (
    markup.paired_secrets,
    markup.kubernetes_secrets,
    commands.argument_list_secrets,
    headers.mapped_cookies,
)
# Where two find the same value, the earlier one says what kind it is.
_SECRET_FINDERS = (
    credentials.private_keys,
    credentials.prefixed_keys,
    credentials.url_credentials,
    cards.card_numbers,
    assignments.assigned_secrets,
    through_escapes(
        sentences.told_secrets,
        headers.authorization_tokens,
        headers.cookies,
        commands.command_secrets,
        statements.sql_passwords,
        statements.call_secrets,
        markup.xml_secrets,
        markup.table_secrets,
        *_ACROSS_STRINGS,
    ),
)
_HEADERS = ("cookie", "authorization")


class Redactor:
    """Redacts secrets, personal data or both.

    Each method returns the redacted value and the number of placeholders that it added.
    """

    def __init__(self, secrets: bool, pii: bool) -> None:
        self._secrets, self._pii = secrets, pii
        self._finders: list[Finder] = list(_SECRET_FINDERS) if secrets else []
        if pii:
            from memory_service.text.redaction import personal  # loads the numbering plans

            self._finders += personal.email_addresses, personal.ibans, personal.phone_numbers

    def __reduce__(self) -> tuple[type["Redactor"], tuple[bool, bool]]:
        """Pickle it as its two switches, since some finders are closures."""
        return Redactor, (self._secrets, self._pii)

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
            if not spans or not (spans := outside_placeholders(whole, spans)):
                break
            whole, added = replace(whole, spans)
            text, total = whole[len(label) :], total + added
        return text, total

    def _key(self, key: str, suffixes: Iterator[str]) -> tuple[str, int]:
        """Redact a key and number it, so that two keys do not become one and lose a value."""
        key, added = self.text(key)
        if not added:
            return key, 0
        # The number can make the word before it look like a password.
        numbered, more = self.text(key + next(suffixes))
        return numbered + next(suffixes) if more else numbered, added + more

    def _value(self, key: str, value: str) -> tuple[str, int]:
        label = words_before(key, len(key))
        separator = ": " if label.lower().endswith(_HEADERS) else "\n"
        redacted, added = self._labelled(label + separator, value)
        kind = names.kind_under(label, value) if self._secrets else None
        if kind is None or (added == 1 and PLACEHOLDER.fullmatch(redacted)):
            return redacted, added
        return placeholder(kind), 1

    def _document(self, document: str) -> tuple[str, int]:
        if not self._finders:
            return document, 0
        pieces: list[str] = []
        key, done, total = "", 0, 0
        suffixes = _unused_suffixes(document)
        by_end = _found_across_strings(document) if self._secrets else {}
        for token in _JSON_TOKEN.finditer(document):
            if not (scalar := token["scalar"]):
                key = ""
                continue
            span = None if token["colon"] else by_end.get(token.end("scalar") - 1)
            value, by_context = _read_scalar(scalar, token.start(), span)
            value, added = self._key(value, suffixes) if token["colon"] else self._value(key, value)
            if token["colon"]:
                key = value
            if added := added + by_context:
                pieces += document[done : token.start()], _json_string(value)
                done, total = token.end("scalar"), total + added
        return "".join(pieces) + document[done:], total


def _found_across_strings(document: str) -> dict[int, SensitiveSpan]:
    spans = [span for find in _ACROSS_STRINGS for span in find(document)]
    return {span.end: span for span in outside_placeholders(document, spans)} if spans else {}


def _read_scalar(scalar: str, position: int, last: SensitiveSpan | None) -> tuple[str, int]:
    """Decode the JSON scalar at `position`, and redact the span `last` that ends its string."""
    if scalar[0] != '"':
        return scalar, 0
    if last and last.start > position and "\\" not in (kept := scalar[1 : last.start - position]):
        return kept + placeholder(last.kind), 1
    return json.loads(scalar), 0


def _unused_suffixes(document: str) -> Iterator[str]:
    used = set(re.findall(r'#\d+(?=")', document))
    yield from (suffix for n in count(1) if (suffix := f"#{n}") not in used)


def _json_string(value: str) -> str:
    # A lone surrogate goes back to the escape that it came as.
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()
