"""Exporting a space, and importing an export."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memory_service.domain.access import Readable, Writable
from memory_service.domain.errors import ConflictError, InvalidError
from memory_service.domain.ids import check_id
from memory_service.domain.memory import Draft
from memory_service.domain.space import Space
from memory_service.service.export_format import (
    BlockRecord,
    EndRecord,
    MemoryRecord,
    Record,
    SpaceRecord,
    TombstoneRecord,
    record_of,
)
from memory_service.service.scratchpad import check_block_size, check_room
from memory_service.service.writer import Writer
from memory_service.store import audit, identity, memories, spaces, writes
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces

_AT_ONCE = 500


@dataclass(frozen=True, slots=True)
class Imported:
    """Counts of memories and blocks. One is skipped if it is here, or was erased from here."""

    imported: int
    skipped: int
    redacted: int


@dataclass(frozen=True, slots=True)
class Transfer:
    database: Database
    spaces: Spaces
    writer: Writer

    def export(self, access: Readable) -> Iterator[str]:
        """Yield the space as pieces of JSON Lines.

        Each piece is read in a transaction of its own, so that an export holds up no erasure.
        """
        with self.database.write() as tx:
            space = self.spaces.find(tx, access.name)
            settings = spaces.configuration(tx, space) if space else {}
            audit.record(tx, access.caller.id, "export", access.name)
        return self._lines(SpaceRecord(name=access.name, **settings), space)

    def load(self, access: Writable, records: Sequence[Record]) -> Imported:
        """Import any run of an export's lines, all of them or none."""
        _check_count(records)
        admitted = [
            self.writer.intake.admit(_draft(record), f"line {number}: ")
            for number, record in enumerate(records, start=1)
            if isinstance(record, MemoryRecord | BlockRecord)
        ]
        with self.database.write() as tx:
            space = self.spaces.find_or_create(tx, access.name)
            for record in records:
                if isinstance(record, SpaceRecord):
                    _adopt_settings(tx, space, record, access.caller.id)
            drafts = [d for d, _ in admitted if not identity.erased_ids(tx, space, d.sources)]
            added = self.writer.add_new(tx, space, [d for d in drafts if d.kind != "scratchpad"])
            added += sum(_put_if_newer(tx, space, d) for d in drafts if d.kind == "scratchpad")
            tombstones = (r.id_hash for r in records if isinstance(r, TombstoneRecord))
            identity.add_tombstones(tx, space.pk, tombstones)
        return Imported(added, len(admitted) - added, sum(found for _, found in admitted))

    def _lines(self, first: SpaceRecord, space: Space | None) -> Iterator[str]:
        yield _jsonl([first])
        count = 0
        for records in self._batches(space.pk) if space else ():
            count += len(records)
            yield _jsonl(records)
        yield _jsonl([EndRecord(records=count)])

    def _batches(self, pk: int) -> Iterator[Sequence[Record]]:
        cursor: int | None = 0
        while cursor is not None:
            with self.database.read() as tx:
                page = memories.exportable(tx, self._still_there(tx, pk), cursor, _AT_ONCE)
                sources = memories.sources_of(tx, [memory.pk for memory in page.items])
            yield [record_of(memory, sources.get(memory.pk, ())) for memory in page.items]
            cursor = page.next
        hashes: Sequence[str] = [""]
        while hashes:
            with self.database.read() as tx:
                hashes = identity.tombstone_page(
                    tx, self._still_there(tx, pk), hashes[-1], _AT_ONCE
                )
            yield [TombstoneRecord(id_hash=id_hash) for id_hash in hashes]

    def _still_there(self, tx: Transaction, pk: int) -> Space:
        if (space := self.spaces.by_pk(tx, pk)) is None:
            raise ConflictError("The space was erased while it was being exported.")
        return space


def _check_count(records: Sequence[Record]) -> None:
    """Refuse a whole export that has lost lines. The sender of a part must count for itself."""
    match records:
        case [SpaceRecord(), *held, EndRecord(records=written)] if len(held) < written:
            raise InvalidError(
                f"The export has lost lines: it holds {len(held):,} of the {written:,} records "
                "that its last line counts. Export it again, or leave that line out.",
                field="records",
            )


def _draft(record: MemoryRecord | BlockRecord) -> Draft:
    if isinstance(record, BlockRecord):
        check_id(record.name, "name")
        check_block_size(record.text)
    return record.draft()


def _put_if_newer(tx: Transaction, space: Space, block: Draft) -> bool:
    here = memories.get(tx, space, str(block.id))
    if here is None:
        if identity.erased_ids(tx, space, [str(block.id)]):
            return False
        check_room(tx, space, block.session)
    elif block.created_at and here.created_at >= block.created_at:
        return False
    writes.overwrite(tx, space, block)
    return True


def _adopt_settings(tx: Transaction, space: Space, record: SpaceRecord, caller: str) -> None:
    """Only in an unused space: a retention period would erase what another one already holds."""
    if memories.exportable(tx, space, 0, 1).items or any(spaces.configuration(tx, space).values()):
        return
    settings = record.model_dump(include={"retention_days", "reviewer"}, exclude_defaults=True)
    spaces.configure(tx, space, settings)
    if record.retention_days:
        audit.record(tx, caller, "set_retention", space.name, str(record.retention_days))


def _jsonl(records: Sequence[Record]) -> str:
    return "".join(record.model_dump_json(exclude_none=True) + "\n" for record in records)
