"""Working out what format 2 records from what format 1 did, for its databases and its exports."""

import json
import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

from memory_service.domain.memory import Draft, Origin
from memory_service.domain.turn_keys import key_in_format_1_id
from memory_service.store.identity import hashed

_REVIEWED_BLOCKS = ("/preferences", "/goals", "/tasks")
IMPORTED_SESSION = re.compile(r"chat-[0-9a-f]{20}(-[0-9]+)?")


def origin(memory: Draft, otherwise: Origin) -> Origin:
    """Infer the way that a memory came in from its id, its session and its sources."""
    if memory.kind == "message" and key_in_format_1_id(memory.id or ""):
        return "chat"
    if memory.sources and memory.agent == "reviewer":
        return "reviewer" if memory.kind == "scratchpad" or _is_sealed(memory) else otherwise
    if memory.kind == "message":
        return "import" if IMPORTED_SESSION.fullmatch(memory.session or "") else otherwise
    paragraph_id = blake2b(json.dumps(["note", memory.text]).encode(), digest_size=10).hexdigest()
    return "import" if memory.id == paragraph_id else otherwise


def follows(memory_id: str, metadata: Mapping[str, Any]) -> str | None:
    """The turn that a chat turn follows, which format 1 kept among its metadata."""
    value = metadata.get("follows") if key_in_format_1_id(memory_id) else None
    return value if isinstance(value, str) and value.isprintable() and value else None


def was_reworded(memory: Draft) -> bool:
    """Whether a person changed the words of what the reviewer wrote, which makes it theirs."""
    if memory.kind == "scratchpad":
        return memory.agent is None and str(memory.id).endswith(_REVIEWED_BLOCKS)
    return "seal" in memory.metadata and memory.metadata["seal"] != _seal(memory.text)


def _is_sealed(note: Draft) -> bool:
    return note.metadata == {"seal": _seal(note.text)}


def _seal(text: str) -> str:
    return hashed(text)[:16]
