"""Storing messages and notes: all of a request or none, and each at most once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from memory_service.domain.access import Readable, Writable
from memory_service.domain.errors import (
    ConflictError,
    ForbiddenError,
    RateLimitedError,
    TooLargeError,
)
from memory_service.domain.ids import new_id
from memory_service.domain.memory import Draft, Origin
from memory_service.domain.messages import is_typed
from memory_service.domain.space import Space
from memory_service.service.intake import Intake
from memory_service.store import backlog, identity, memories, reviews, writes
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces


@dataclass(frozen=True, slots=True)
class Written:
    """The result of a write. `added` does not count the memories that had been sent before."""

    ids: tuple[str, ...]
    added: int
    redacted: int


@dataclass(frozen=True, slots=True)
class Writer:
    database: Database
    spaces: Spaces
    intake: Intake
    max_messages: int
    max_pending: int

    def write(
        self,
        access: Writable,
        drafts: Sequence[Draft],
        *,
        ttl: timedelta | None = None,
        idempotency_key: str | None = None,
        by_model: bool = False,
        origin: Origin = "api",
    ) -> Written:
        """Redact and store drafts in one transaction, skipping those that were sent before.

        A write `by_model` may neither make nor supersede a standing rule.
        """
        self.check_count(len(drafts), "messages")
        admitted, redacted = [], 0
        for number, draft in enumerate(drafts):
            place = f"messages.{number}." if draft.kind == "message" else ""
            draft, found = self.intake.admit(draft, place)
            memory_id = draft.id or _id_for(idempotency_key, number)
            admitted.append(replace(draft, id=memory_id, origin="tool" if by_model else origin))
            redacted += found

        with self.database.write() as tx:
            space = self.spaces.find_or_create(tx, access.name)
            admitted = _free_provider_ids(tx, space, admitted, idempotency_key)
            ids = tuple(str(draft.id) for draft in admitted)
            if idempotency_key and not identity.claim_key(tx, space, idempotency_key, ids):
                raise ConflictError(
                    "This Idempotency-Key was used for another request; send a new one.",
                    field="Idempotency-Key",
                )
            if by_model:
                _protect_rules(tx, space, admitted)
            if ttl is not None:
                admitted = [replace(draft, expires_at=space.now + ttl) for draft in admitted]
            added = self.add_new(tx, space, admitted)
            if added and space.reviewer:
                reviews.request(tx, space, admitted)
            return Written(ids, added, redacted)

    def add_new(self, tx: Transaction, space: Space, admitted: Sequence[Draft]) -> int:
        """Store those of the drafts that were not sent before, and say how many they were."""
        new = _unseen(tx, space, admitted, self.intake)
        if new and backlog.pending(tx, space.pk) >= self.max_pending:
            raise RateLimitedError(
                f"{self.max_pending:,} memories in this space are waiting to be indexed. "
                "Nothing was stored; send this again later.",
                retry_after=5,
            )
        return len(writes.add(tx, space, new))

    def check_count(self, count: int, field: str) -> None:
        """Raise `TooLargeError` if a request has too many items."""
        if count > self.max_messages:
            raise TooLargeError(
                f"{field} has more items than the limit of {self.max_messages:,}. "
                "Send them in several requests.",
                field=field,
                limit=self.max_messages,
            )

    def indexed(self, access: Readable, ids: Sequence[str]) -> bool | None:
        """Whether these memories are fully indexed: False if that failed, None while it goes on."""
        with self.database.read() as tx:
            space = self.spaces.find(tx, access.name)
            state = backlog.index_state(tx, space.pk, ids) if space else "done"
        return None if state == "pending" else state == "done"


def _id_for(idempotency_key: str | None, number: int) -> str:
    """Make an id. Under an idempotency key it is derived, so that a replay is a plain resend."""
    return identity.hashed(idempotency_key, str(number))[:20] if idempotency_key else new_id()


def _free_provider_ids(
    tx: Transaction, space: Space, drafts: Sequence[Draft], idempotency_key: str | None
) -> list[Draft]:
    """Give a new id to each original whose provider's id is erased or has other content here.

    A framework that keeps its sessions here copies items between them, and adds them back after
    it has cleared one. It did not choose their ids, and must not lose items to them.
    """
    theirs = {n: str(d.id) for n, d in enumerate(drafts) if d.original and is_typed(d.original)}
    freed = list(drafts)
    if not theirs:
        return freed
    ids = list(theirs.values())
    taken, erased = identity.ids_in_use(tx, space, ids), identity.erased_ids(tx, space, ids)
    first: dict[str, int] = {}
    for number, memory_id in theirs.items():
        if memory_id in taken:
            usable = _repeats(tx, space, drafts[number], *taken[memory_id])
        else:
            usable = memory_id not in erased
        if not usable or first.setdefault(memory_id, number) != number:
            freed[number] = replace(drafts[number], id=_id_for(idempotency_key, number))
    return freed


def _unseen(tx: Transaction, space: Space, drafts: Sequence[Draft], intake: Intake) -> list[Draft]:
    """Keep the drafts that are neither stored nor erased. An id with other content is an error."""
    ids = [str(draft.id) for draft in drafts]
    taken, erased = identity.ids_in_use(tx, space, ids), identity.erased_ids(tx, space, ids)
    new: dict[str, Draft] = {}
    for memory_id, draft in zip(ids, drafts, strict=True):
        if memory_id in taken:
            pk, fingerprint = taken[memory_id]
            same = _repeats(tx, space, draft, pk, fingerprint) or intake.is_stored_as(
                draft, memories.by_pks(tx, [pk])[pk]
            )
        elif memory_id in erased:
            continue
        else:
            first = new.setdefault(memory_id, draft)
            same = first is draft or identity.fingerprint(first) == identity.fingerprint(draft)
        if not same:
            raise ConflictError(
                f"The id {memory_id!r} already has other content in this space. Use a new id or "
                "Idempotency-Key, or edit the memory with PATCH.",
                field="id",
            )
    return list(new.values())


def _repeats(tx: Transaction, space: Space, draft: Draft, pk: int, first_fingerprint: int) -> bool:
    """Whether the draft says what a memory said when it was first written, or says now."""
    sent = identity.fingerprint(draft)
    if first_fingerprint in identity.under_each_secret(space, sent):
        return True
    return sent == identity.fingerprint(memories.by_pks(tx, [pk])[pk])


def _protect_rules(tx: Transaction, space: Space, drafts: Sequence[Draft]) -> None:
    for draft in drafts:
        if draft.kind == "procedural" or (draft.key and writes.holds_rule(tx, space, draft.key)):
            raise ForbiddenError("A model cannot make or replace a standing rule; a person must.")
