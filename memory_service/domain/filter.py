"""The filter that limits which memories an operation sees, in the store and the index alike."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import blake2b
from typing import Any

from memory_service.domain.memory import KINDS, Kind, Role

Scalar = str | int | float | bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    """Every field that is set must hold. `since` and `until` are both inclusive.

    The last two fields serve the context builder. `window` is a session and a `seq`: its turns
    from there on are left out. `blocks` admits the scratchpad blocks with these memory ids as if
    they were one of `kinds`.
    """

    session: str | None = None
    exclude_session: str | None = None
    agent: str | None = None
    kinds: tuple[Kind, ...] = KINDS
    roles: tuple[Role, ...] | None = None
    memory: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    metadata: Mapping[str, Scalar] = field(default_factory=dict)
    window: tuple[str, int] | None = None
    blocks: tuple[str, ...] = ()


def tag(name: str, value: Scalar) -> str:
    """Hash `name == value`, so that it can be matched without the value being stored."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return blake2b(json.dumps([name, value]).encode(), digest_size=8).hexdigest()


def metadata_tags(metadata: Mapping[str, Any]) -> list[str]:
    """Hash each top-level scalar of the metadata, and each scalar in a top-level list."""
    return [
        tag(f"metadata.{name}", item)
        for name, value in metadata.items()
        for item in (value if isinstance(value, list) else [value])
        if isinstance(item, Scalar)
    ]
