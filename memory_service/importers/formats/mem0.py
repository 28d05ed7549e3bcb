"""mem0's memories, as `get_all` and `search` return them."""

from collections.abc import Iterator
from typing import Any

from memory_service.domain.memory import Draft
from memory_service.importers.readers import MultiUserReader, guarded, user_of
from memory_service.importers.records import (
    BadRecordError,
    FileRecord,
    Json,
    NewMemory,
    digest,
    expect_object,
    first_of,
    in_form,
    object_in,
)
from memory_service.importers.times import read_time

_KEPT = ("agent_id", "run_id", "actor_id", "categories")


class Mem0(MultiUserReader):
    name = "mem0 memories"

    @classmethod
    def recognises(cls, record: Json) -> bool:
        return any(map(_is_memory, _results(record) or [record]))

    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        if not (results := _results(record)):
            yield from super().read(where, record)
        for number, item in enumerate(results, 1):
            place = f"{where}, memory {number}"
            yield from guarded(place, self._hold(place, item))

    def _hold(self, where: str, item: object) -> Iterator[FileRecord]:
        yield from super().read(where, expect_object(item, "the memory"))

    def convert(self, where: str, record: Json) -> Iterator[FileRecord]:
        if not isinstance(text := record.get("memory"), str):
            raise BadRecordError("it has no `memory`")
        if not text.strip() or record.get("event") == "DELETE":
            raise BadRecordError("empty or deleted", routine=True)
        written = first_of(record, "created_at", "createdAt", "updated_at", "updatedAt")
        time, user = read_time(written, self.options.order), user_of(record)
        about = {name: record[name] for name in _KEPT if record.get(name)}
        # mem0 rewrites a memory under its id. With one key, only the latest wording is recalled.
        same = digest("mem0", user, record.get("id"), time and time.timestamp())
        note_id = digest(same, in_form("NFC", text))
        draft = Draft(
            kind="semantic",
            id=note_id,
            text=text,
            key=f"mem0-{same}" if record.get("id") else None,
            created_at=time,
            metadata=object_in(record, "metadata") | about | ({"user_id": user} if user else {}),
            origin="import",
        )
        yield NewMemory(where, draft, (note_id,))


def _results(record: Json) -> list[Any]:
    results = first_of(record, "results", "memories")
    return results if isinstance(results, list) else []


def _is_memory(item: object) -> bool:
    if not (isinstance(item, dict) and isinstance(item.get("memory"), str)):
        return False
    return not item.keys() & {"content", "text", "messages", "conversations", "mapping"}
