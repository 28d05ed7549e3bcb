"""The manifest of Claude's export, which holds no history and only lists the zips that do."""

from collections.abc import Iterator

from memory_service.domain.errors import InvalidError
from memory_service.importers.readers import JsonReader
from memory_service.importers.records import FileRecord, Json


class ClaudeManifest(JsonReader):
    name = "the manifest of Claude's export"

    @classmethod
    def recognises(cls, record: Json) -> bool:
        return isinstance(record.get("data_files"), list)

    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        raise InvalidError(
            f"{self.source.name} seems to be {self.name}, which only lists its zips. Download "
            "each `export_url` in it into one folder, and import that folder."
        )
