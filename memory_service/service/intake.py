"""Checking limits and redacting. All text passes through here on its way to the store."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, ParamSpec, TypeVar

from memory_service.domain.errors import InvalidError, TooLargeError
from memory_service.domain.ids import MAX_ID_LENGTH, check_id
from memory_service.domain.memory import KINDS, Draft, Memory, Part, Span, own_metadata
from memory_service.service.child_process import in_child_process
from memory_service.service.originals import redact_original
from memory_service.text.redaction import Redactor, is_redaction_of
from memory_service.text.unicode import storable

P = ParamSpec("P")
T = TypeVar("T")

_LARGE = 250_000  # characters


@dataclass(frozen=True, slots=True)
class Intake:
    redactor: Redactor
    max_text_bytes: int
    max_metadata_bytes: int

    def admit(self, draft: Draft, place: str = "") -> tuple[Draft, int]:
        """Check and redact a draft, and count what was redacted from it.

        `place`, such as "messages.3.", goes before the name of a field in an error.
        """
        _check_names(draft, place)
        field = place + ("content" if place.startswith("messages.") else "text")
        text, parts, in_text = self.text(draft.text, draft.parts, field)
        metadata, in_metadata = self.metadata(draft.metadata, f"{place}metadata")
        name, in_name = self.redactor.text(storable(draft.name)) if draft.name else (None, 0)
        if (text, parts, metadata, name) != (draft.text, draft.parts, draft.metadata, draft.name):
            draft = replace(draft, text=text, parts=parts, metadata=metadata, name=name)
        found = in_text + in_metadata + in_name
        if draft.original is not None:
            original, in_original = self._original(draft.original, place.rstrip(".: "))
            # It repeats the other fields, whose secrets are not counted twice.
            draft, found = replace(draft, original=original), max(found, in_original)
        return draft, found

    def is_stored_as(self, admitted: Draft, stored: Memory) -> bool:
        """Say whether a draft and a memory differ only in what other rules redacted from them.

        Redacting the memory again takes out what today's rules add. What they no longer take out
        is a placeholder in the memory, and a value in the draft.
        """
        labels = attrgetter("kind", "session", "role", "agent", "key")
        if labels(admitted) != labels(stored) or _calls(admitted.parts) != _calls(stored.parts):
            return False
        text, _, _ = self.text(stored.text, stored.parts)
        name, _ = self.redactor.text(stored.name or "")
        metadata, _ = self.redactor.json(own_metadata(stored))
        return (
            name == (admitted.name or "")
            and is_redaction_of(text, admitted.text)
            and is_redaction_of(_sorted_json(metadata), _sorted_json(own_metadata(admitted)))
        )

    def text(
        self, text: str, parts: tuple[Part, ...] = (), field: str = "text"
    ) -> tuple[str, tuple[Part, ...], int]:
        """Check and redact a text, and move its parts' spans to match.

        Parts are redacted one by one, so that a tool call's arguments stay valid JSON.
        """
        text = storable(text)
        self._check_text(text, field)
        text, parts, found = _call(len(text), _redact_parts, self.redactor, text, parts)
        self._check_text(text, field)  # a placeholder can be longer than what it replaces
        return text, parts, found

    def metadata(
        self, metadata: Mapping[str, Any], field: str = "metadata"
    ) -> tuple[Mapping[str, Any], int]:
        """Check and redact metadata, and count what was redacted from it."""
        if not metadata:
            return {}, 0
        metadata = storable(dict(metadata))
        self._check_metadata(metadata, field)
        metadata, found = self.redactor.json(metadata)
        self._check_metadata(metadata, field)
        return metadata, found

    def _original(self, original: Mapping[str, Any], field: str) -> tuple[Mapping[str, Any], int]:
        original = storable(dict(original))
        size = self._check_original(original, field)
        original, found = _call(size, redact_original, original, self.redactor)
        self._check_original(original, field)
        return original, found

    def _check_original(self, original: Mapping[str, Any], field: str) -> int:
        """Refuse an original that is too large, or give its size."""
        if (size := _json_size(original)) > self.max_text_bytes:
            raise TooLargeError(
                f"{field} is {size:,} bytes as it was sent, and the limit for an original is "
                f"{self.max_text_bytes:,}. Give its files by URL, leave out keep_original, or "
                "raise MEMORY_MAX_TEXT_BYTES.",
                field=field,
                size=size,
                limit=self.max_text_bytes,
            )
        return size

    def _check_text(self, text: str, field: str) -> None:
        _check_size(len(text.encode()), self.max_text_bytes, field, "MEMORY_MAX_TEXT_BYTES")

    def _check_metadata(self, metadata: Mapping[str, Any], field: str) -> None:
        size = _json_size(metadata)
        _check_size(size, self.max_metadata_bytes, field, "MEMORY_MAX_METADATA_BYTES")


def _call(size: int, redact: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Redact here or, if there is so much that other requests would notice, in a child."""
    return in_child_process(redact, *args, **kwargs) if size > _LARGE else redact(*args, **kwargs)


def _redact_parts(
    redactor: Redactor, text: str, parts: tuple[Part, ...]
) -> tuple[str, tuple[Part, ...], int]:
    pieces, moved, found, read, written = [], [], 0, 0, 0
    for part in parts:
        redact = redactor.arguments if part.type == "tool_call" else redactor.text
        before, in_before = redactor.text(text[read : part.span.start])
        inside, in_part = redact(part.span.of(text))
        start = written + len(before)
        moved.append(replace(part, span=Span(start, start + len(inside))))
        pieces += [before, inside]
        found, read, written = found + in_before + in_part, part.span.end, moved[-1].span.end
    rest, in_rest = redactor.text(text[read:])
    return "".join([*pieces, rest]), tuple(moved), found + in_rest


def _calls(parts: tuple[Part, ...]) -> list[Part]:
    return [replace(part, span=Span(0, 0)) for part in parts]


def _sorted_json(metadata: Mapping[str, Any]) -> str:
    return json.dumps(dict(metadata), ensure_ascii=False, sort_keys=True)


def _check_names(draft: Draft, place: str) -> None:
    if draft.id is not None and draft.kind in KINDS:
        check_id(draft.id, f"{place}id")
    if draft.session is not None:
        check_id(draft.session, "session")
    if draft.name and len(draft.name) > MAX_ID_LENGTH:
        field = f"{place}name"
        raise InvalidError(f"{field} must be at most {MAX_ID_LENGTH} characters.", field=field)
    for field, label in (("agent", draft.agent), ("key", draft.key)):
        if label is not None and not (0 < len(label) <= MAX_ID_LENGTH and label.isprintable()):
            raise InvalidError(
                f"{field} must be 1 to {MAX_ID_LENGTH} printable characters.", field=field
            )


def _json_size(value: Mapping[str, Any]) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())


def _check_size(size: int, limit: int, field: str, setting: str) -> None:
    if size > limit:
        raise TooLargeError(
            f"{field} is {size:,} bytes and the limit is {limit:,}. Split it, or raise {setting}.",
            field=field,
            size=size,
            limit=limit,
        )
