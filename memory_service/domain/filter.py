"""The filter that limits which memories an operation sees, in the store and the index alike."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from hashlib import blake2b
from typing import Any, Self

from memory_service.domain.memory import KINDS, Role, StoredKind
from memory_service.domain.metadata import AnyOf, Scalar, Wanted


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    """Every field that is set must hold. `since` and `until` are both inclusive.

    The store and the index match most of it by hashes. `text`, a range and a nested key need the
    memory itself: `store/scanning.py` reads it, and can put the `pks` that pass in their place.

    The last two fields serve the context builder. `window` is a session and a `seq`: its turns
    from there on are left out. `blocks` admits the scratchpad blocks with these memory ids as if
    they were one of `kinds`.
    """

    session: str | None = None
    exclude_session: str | None = None
    agent: str | None = None
    kinds: tuple[StoredKind, ...] = KINDS
    roles: tuple[Role, ...] | None = None
    memory: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    metadata: Mapping[str, Wanted] = field(default_factory=dict)
    text: str | None = None
    pks: tuple[int, ...] | None = None
    window: tuple[str, int] | None = None
    blocks: tuple[str, ...] = ()

    @property
    def scanned_metadata(self) -> dict[str, Wanted]:
        """The conditions on metadata that its tags cannot answer."""
        conditions = self.metadata.items()
        return {key: each for key, each in conditions if "." in key or not isinstance(each, AnyOf)}

    @property
    def needs_scan(self) -> bool:
        return self.text is not None or bool(self.scanned_metadata)

    def without_scanned(self) -> Self:
        """Drop the conditions that need a scan."""
        scanned = self.scanned_metadata
        tagged = {key: each for key, each in self.metadata.items() if key not in scanned}
        return replace(self, metadata=tagged, text=None)

    def wanted_tags(self) -> list[list[str]]:
        """List, for each key of `metadata`, the tags of which a memory must have one."""
        if self.needs_scan:
            raise ValueError("Hashes cannot answer this filter; resolve it first.")
        choices = {key: each for key, each in self.metadata.items() if isinstance(each, AnyOf)}
        return [metadata_tags({key: list(each.values)}) for key, each in choices.items()]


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
