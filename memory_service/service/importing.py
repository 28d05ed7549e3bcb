"""Importing the lines of an export, of this format or the one before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memory_service.domain.access import Writable
from memory_service.domain.errors import InvalidError
from memory_service.domain.ids import check_id
from memory_service.domain.memory import Draft
from memory_service.domain.space import Space
from memory_service.domain.times import check_timezone
from memory_service.domain.turn_keys import key_in_format_1_id, turn_key
from memory_service.service.export_format import (
    MOST_SECRETS,
    BlockRecord,
    EndRecord,
    MemoryRecord,
    Record,
    SessionRecord,
    SpaceRecord,
    TombstoneRecord,
    TurnTombstoneRecord,
)
from memory_service.service.scratchpad import check_block_size, check_room
from memory_service.service.sessions import title_draft
from memory_service.service.writer import Writer
from memory_service.store import (
    audit,
    identity,
    memories,
    reviews,
    sessions,
    spaces,
    turn_tombstones,
    writes,
)
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import DEFAULT_SETTINGS, Spaces


@dataclass(frozen=True, slots=True)
class Imported:
    """Counts of memories and blocks. One is skipped if it is here, or was erased from here.

    `warnings` name each setting of the export that the space did not take, and say why.
    """

    imported: int
    skipped: int
    redacted: int
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ExportImporter:
    database: Database
    spaces: Spaces
    writer: Writer
    has_llm: bool

    def load(
        self, access: Writable, records: Sequence[Record], *, dry_run: bool = False
    ) -> Imported:
        """Import any run of an export's lines, all of them or none. A dry run only counts."""
        _check_count(records)
        earlier = self._known_ids(access, [each for r in records for each in _unless(r)])
        admitted = [
            self.writer.intake.admit(draft, f"line {number}: ")
            for number, record in enumerate(records, start=1)
            if earlier.isdisjoint(_unless(record)) and (draft := self._draft(record))
        ]
        if dry_run:
            ids = [str(draft.id) for draft, _ in admitted if draft.kind != "title"]
            added, warnings = len(set(ids) - self._known_ids(access, ids)), list[str]()
        else:
            added, warnings = self._store(access, records, [draft for draft, _ in admitted])
        counted = sum(isinstance(record, MemoryRecord | BlockRecord) for record in records)
        return Imported(added, counted - added, sum(n for _, n in admitted), tuple(warnings))

    def _known_ids(self, access: Writable, ids: Sequence[str]) -> set[str]:
        """Find which of the ids are in use in the space, or were erased from it."""
        with self.database.read() as tx:
            if not ids or (space := self.spaces.find(tx, access.name)) is None:
                return set()
            return {*identity.ids_in_use(tx, space, ids), *identity.erased_ids(tx, space, ids)}

    def _store(
        self, access: Writable, records: Sequence[Record], admitted: Sequence[Draft]
    ) -> tuple[int, list[str]]:
        """Store the lines in one transaction, and return how many were new and the warnings."""
        warnings: list[str] = []
        with self.database.write() as tx:
            space = self.spaces.find_or_create(tx, access.name)
            for record in records:
                if isinstance(record, SpaceRecord):
                    warnings += self._adopt_settings(tx, space, record, access.caller.id)
                    warnings += _adopt_secrets(tx, space, record)
                    space = self.spaces.find_or_create(tx, access.name)
            drafts = [
                d for d in admitted if not (d.sources and identity.erased_ids(tx, space, d.sources))
            ]
            added = self._add(tx, space, drafts)
            _restore_sessions(tx, space, records)
            _add_tombstones(tx, space, records)
            if added and space.reviewer:  # an export's turns have a `seq`, and bring their notes
                reviews.request(tx, space, (d for d in drafts if d.role and d.seq is None))
        return added, warnings

    def _draft(self, record: Record) -> Draft | None:
        if isinstance(record, BlockRecord):
            check_id(record.name, "name")
            check_block_size(record.text)
        if isinstance(record, MemoryRecord | BlockRecord):
            return record.draft(self.spaces.clock())
        if isinstance(record, SessionRecord) and record.title:
            return title_draft(record.id, record.title)
        return None

    def _add(self, tx: Transaction, space: Space, drafts: Sequence[Draft]) -> int:
        """Store what the space lacks, and count the memories and blocks among it."""
        plain = [draft for draft in drafts if draft.kind not in ("scratchpad", "title")]
        added = self.writer.add_new(tx, space, plain)
        turn_tombstones.hide_hashed_ids(tx, space, {d.follows for d in plain if d.follows})
        for draft in drafts:
            if draft.kind == "scratchpad":
                added += _put_if_newer(tx, space, draft)
            elif draft.kind == "title":
                _put_if_untitled(tx, space, draft)
            elif (key := key_in_format_1_id(str(draft.id))) and key != turn_key(draft):
                turn_tombstones.mark_corrected(tx, space, str(draft.id), key)
        return added

    def _adopt_settings(
        self, tx: Transaction, space: Space, record: SpaceRecord, caller: str
    ) -> Iterator[str]:
        """Take the export's settings, and yield a warning for each that cannot be taken."""
        own, in_use = spaces.configuration(tx, space), memories.any_in(tx, space)
        for name, default in DEFAULT_SETTINGS.items():
            if (value := getattr(record, name)) in (default, own[name]):
                continue
            if name == "reviewer" and not self.has_llm:
                reason = "the reviewer needs an LLM, and MEMORY_LLM_MODEL is not set"
            elif name == "timezone" and not _is_timezone(value):
                reason = "this service knows no such time zone"
            elif own[name] != default:
                reason = "the space has a value of its own"
            elif in_use:  # a retention period would erase what it holds
                reason = "the space already holds memories"
            else:
                spaces.configure(tx, space, {name: value})
                if name == "retention_days":
                    audit.record(tx, caller, "set_retention", space.name, str(value))
                continue
            shown = record.model_dump_json(include={name})
            yield f"The export's setting {shown} was not adopted, because {reason}."


def _unless(record: Record) -> tuple[str, ...]:
    return record.unless if isinstance(record, MemoryRecord) else ()


def _check_count(records: Sequence[Record]) -> None:
    """Refuse a whole export that has lost lines. The sender of a part must count for itself."""
    match records:
        case [SpaceRecord(), *held, EndRecord(records=written)] if len(held) < written:
            raise InvalidError(
                f"The export has lost lines: it holds {len(held):,} of the {written:,} records "
                "that its last line counts. Export it again, or leave that line out.",
                field="records",
            )


def _is_timezone(name: str) -> bool:
    try:
        return bool(check_timezone(name))
    except InvalidError:
        return False


def _adopt_secrets(tx: Transaction, space: Space, record: SpaceRecord) -> list[str]:
    """Add the export's secrets to the space's, so that its tombstones hold here too."""
    unused = record.secrets and not spaces.was_ever_written(tx, space)
    secrets = dict.fromkeys(record.secrets if unused else (*space.secrets, *record.secrets))
    if len(secrets) > MOST_SECRETS:
        return [
            "The export's tombstones do not hold here, because this space has merged those of "
            f"{MOST_SECRETS} others. What was erased there can be stored here."
        ]
    format_1 = space.format_1_tombstones or record.format_1_tombstones
    spaces.configure(tx, space, {"secrets": " ".join(secrets), "format_1_tombstones": format_1})
    return []


def _put_if_newer(tx: Transaction, space: Space, block: Draft) -> bool:
    here = memories.get(tx, space, str(block.id))
    if here is None:
        if identity.erased_ids(tx, space, [str(block.id)]):
            return False
        check_room(tx, space, block.session)
    elif block.updated_at and here.updated_at and here.updated_at >= block.updated_at:
        return False
    writes.overwrite(tx, space, block)
    return True


def _put_if_untitled(tx: Transaction, space: Space, title: Draft) -> None:
    session = sessions.get(tx, space, str(title.session))
    if session and not session.title and not identity.erased_ids(tx, space, [str(title.id)]):
        writes.overwrite(tx, space, title)


def _restore_sessions(tx: Transaction, space: Space, records: Sequence[Record]) -> None:
    for record in records:
        if isinstance(record, SessionRecord):
            state = record.last_seq, record.reviewed_seq
            sessions.restore(tx, space, record.id, *state, resends=record.resends)


def _add_tombstones(tx: Transaction, space: Space, records: Sequence[Record]) -> None:
    of_ids = [record for record in records if isinstance(record, TombstoneRecord)]
    hashes = (
        record.id_hash if record.keyed else identity.tombstone(space.secrets[0], record.id_hash)
        for record in of_ids
    )
    identity.add_tombstones(tx, space, hashes)
    if not all(record.keyed for record in of_ids):
        spaces.configure(tx, space, {"format_1_tombstones": True})
    of_turns = (r.tombstone() for r in records if isinstance(r, TurnTombstoneRecord))
    turn_tombstones.add(tx, space, of_turns)
