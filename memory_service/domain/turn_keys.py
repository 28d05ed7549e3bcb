"""The key of a chat turn: a hash of what it says, the same however a client serialises it.

Keys are part of the stored format, since tombstones are made from them. They must never change.
"""

import json
import re
from collections.abc import Iterator, Sequence
from hashlib import blake2b

from memory_service.domain.memory import Draft, Memory

# Chat UIs take a model's reasoning out of an answer before they send it back.
_REASONING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_KEY_LENGTH = 24
_FORMAT_1_ID = re.compile(rf"([0-9a-f]{{{_KEY_LENGTH}}})-[0-9]+")


def turn_key(turn: Draft | Memory, attachments: Sequence[str] = (), *, named: bool = True) -> str:
    """Hash a redacted turn's role, words, tool calls, images and files, and if `named` its user."""
    speaker = turn.name or "" if named and turn.role == "user" else ""
    said = json.dumps([turn.role, speaker, *_words(turn), *attachments])
    return blake2b(said.encode(), digest_size=16).hexdigest()[:_KEY_LENGTH]


def format_1_id(key: str, number: int) -> str:
    """The id that format 1 gave the `number`th chat turn with this key in a space."""
    return f"{key}-{number}"


def key_in_format_1_id(memory_id: str) -> str | None:
    """The key of the words that a chat turn of format 1 first had. None for any other id."""
    return found[1] if (found := _FORMAT_1_ID.fullmatch(memory_id)) else None


def _words(turn: Draft | Memory) -> Iterator[str]:
    """Yield the prose and then each call. Calls' ids are left out, as clients renumber them."""
    prose = [part.span.of(turn.text) for part in turn.parts if part.type != "tool_call"]
    text = "\n".join(prose) if turn.parts else turn.text
    if turn.role == "assistant":
        yield "".join(_REASONING.sub("", text).split())
    else:
        yield text.replace("\r\n", "\n").strip()
    for part in turn.parts:
        if part.type == "tool_call":
            yield json.dumps([part.tool, _arguments(part.span.of(turn.text))], sort_keys=True)


def _arguments(text: str) -> object:
    """Parse a call's arguments as a prompt passes them on, so that both spellings agree."""
    try:
        value = json.loads(text.strip() or "{}")
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return {"input": text}
    return value if isinstance(value, dict) else {"input": text}
