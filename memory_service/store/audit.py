"""The audit log of who exported, edited or erased what. It holds ids, never text."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from memory_service.domain.memory import Memory
from memory_service.domain.page import Page, page_of
from memory_service.domain.times import utc_now
from memory_service.domain.turn_keys import key_in_format_1_id
from memory_service.store.database import Transaction
from memory_service.store.format_1 import IMPORTED_SESSION
from memory_service.store.schema import audit

Action = Literal[
    "export",
    "edit_memory",
    "erase_memory",
    "forget",
    "erase_block",
    "erase_session",
    "erase_space",
    "withdraw_preference",
    "set_retention",
    "create_key",
    "revoke_key",
]

_MADE_BY_AN_IMPORTER = re.compile(r"[0-9a-f]{20}")


@dataclass(frozen=True, slots=True)
class AuditRecord:
    at: datetime
    actor: str
    action: Action
    space: str | None
    target: str | None


def record(
    tx: Transaction, actor: str, action: Action, space: str | None, target: str | None = None
) -> None:
    """Add an entry, which commits together with the action that it describes."""
    row = {"actor": actor, "action": action, "space": space, "target": target}
    tx.run(audit.insert().values(at=utc_now(), **row))


def target_for(memory: Memory) -> str | None:
    """The memory's id, or None if that is a hash of its words and so could confirm a guess."""
    imported = memory.origin == "import" and _MADE_BY_AN_IMPORTER.fullmatch(memory.id)
    return None if imported or key_in_format_1_id(memory.id) else memory.id


def target_for_session(name: str) -> str | None:
    """The session's name, or None if an importer made that from a hash of its opening."""
    return None if IMPORTED_SESSION.fullmatch(name) else name


def end(tx: Transaction) -> int:
    """Find where the log ends, for `changed_since`."""
    return int(tx.value(sa.select(sa.func.max(audit.c.pk))) or 0)


def changed_since(tx: Transaction, space: str, mark: int) -> bool:
    """Say whether anything in a space was erased or edited since the log ended at `mark`."""
    since = audit.c.pk > mark, audit.c.space == space, audit.c.action != "export"
    return tx.value(sa.select(audit.c.pk).where(*since).limit(1)) is not None


def page(tx: Transaction, cursor: int, limit: int) -> Page[AuditRecord]:
    """List the entries, oldest first."""
    rows = tx.rows(audit.select().where(audit.c.pk > cursor).order_by(audit.c.pk).limit(limit + 1))
    return page_of(rows, limit, _entry, lambda row: row.pk)


def _entry(row: Any) -> AuditRecord:
    return AuditRecord(row.at, row.actor, row.action, row.space, row.target)
