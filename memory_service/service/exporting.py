"""Writing a space out as the lines of an export."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from memory_service.domain.access import Readable
from memory_service.domain.errors import ConflictError
from memory_service.domain.memory import Draft
from memory_service.domain.space import Space
from memory_service.service.export_format import (
    EndRecord,
    Record,
    SessionRecord,
    SpaceRecord,
    TombstoneRecord,
    TurnTombstoneRecord,
    record_of,
)
from memory_service.store import (
    audit,
    identity,
    memories,
    sessions,
    spaces,
    turn_tombstones,
    writes,
)
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces

_AT_ONCE = 500


@dataclass(frozen=True, slots=True)
class Exporter:
    database: Database
    spaces: Spaces

    def export(self, access: Readable) -> Iterator[str]:
        """Yield the space as pieces of JSON Lines.

        Each piece is read in a transaction of its own, so that an export holds up no erasure.
        """
        first = SpaceRecord(name=access.name)
        with self.database.write() as tx:
            if space := self.spaces.find(tx, access.name):
                first = SpaceRecord(
                    name=space.name,
                    secrets=space.secrets,
                    format_1_tombstones=space.format_1_tombstones,
                    **spaces.configuration(tx, space),
                )
            audit.record(tx, access.caller.id, "export", access.name)
        return self._lines(first, space)

    def _lines(self, first: SpaceRecord, space: Space | None) -> Iterator[str]:
        yield _jsonl([first])
        count = 0
        for part in (self._memories, self._sessions, self._tombstones, self._turn_tombstones):
            for records in part(space.pk) if space else ():
                count += len(records)
                yield _jsonl(records)
        yield _jsonl([EndRecord(records=count)])

    def _memories(self, pk: int) -> Iterator[Sequence[Record]]:
        cursor: int | None = 0
        while cursor is not None:
            with self._reading(pk) as (tx, space):
                page = memories.exportable(tx, space, cursor, _AT_ONCE)
                drafts = writes.as_drafts(tx, page.items)
            yield [record_of(_without_plain_hashes(space, draft)) for draft in drafts]
            cursor = page.next

    def _sessions(self, pk: int) -> Iterator[Sequence[Record]]:
        cursor: int | None = 0
        while cursor is not None:
            with self._reading(pk) as (tx, space):
                page = sessions.exportable(tx, space, cursor, _AT_ONCE)
            yield [SessionRecord(**session) for session in page.items]
            cursor = page.next

    def _tombstones(self, pk: int) -> Iterator[Sequence[Record]]:
        hashes: Sequence[str] = [""]
        while hashes:
            with self._reading(pk) as (tx, space):
                hashes = identity.tombstone_page(tx, space, hashes[-1], _AT_ONCE)
            yield [TombstoneRecord(id_hash=id_hash, keyed=True) for id_hash in hashes]

    def _turn_tombstones(self, pk: int) -> Iterator[Sequence[Record]]:
        last = None
        while True:
            with self._reading(pk) as (tx, space):
                page = turn_tombstones.page(tx, space, last, _AT_ONCE)
            if not page:
                return
            yield [TurnTombstoneRecord.of(tombstone) for tombstone in page]
            last = page[-1]

    @contextmanager
    def _reading(self, pk: int) -> Iterator[tuple[Transaction, Space]]:
        with self.database.read() as tx:
            if (space := self.spaces.by_pk(tx, pk)) is None:
                raise ConflictError("The space was erased while it was being exported.")
            yield tx, space


def _without_plain_hashes(space: Space, draft: Draft) -> Draft:
    """Drop the hashes that an import can make again. Those of an edit or an image stay."""
    if draft.fingerprint in identity.under_each_secret(space, identity.fingerprint(draft)):
        draft = replace(draft, fingerprint=None)
    if draft.content_hash in (writes.content_hash_of(secret, draft) for secret in space.secrets):
        draft = replace(draft, content_hash=None)
    return draft


def _jsonl(records: Sequence[Record]) -> str:
    return "".join(record.model_dump_json(exclude_none=True) + "\n" for record in records)
