"""The `memories.json` of Claude's export: what Claude has noted about the user, as Markdown."""

import re
from collections.abc import Iterator

from memory_service.importers.notes import paragraphs_in, read_document
from memory_service.importers.readers import MultiUserReader
from memory_service.importers.records import FileRecord, Json, object_in, objects_in

_FIELDS = ("conversations_memory", "project_memories", "memory_files")
_BOLD_HEADING = re.compile(r"^\*\*([^*\n]+)\*\*$", re.MULTILINE)
_ITALIC_HEADING = re.compile(r"^\*([^*\n]+)\*$", re.MULTILINE)
_FRONT_MATTER = re.compile(r"\A---\n.*?\n---\n", re.DOTALL)


class ClaudeMemories(MultiUserReader):
    name = "Claude memories"

    @classmethod
    def recognises(cls, record: Json) -> bool:
        return any(name in record for name in _FIELDS)

    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        return super().read(where, record | {"user_id": record.get("account_uuid")})

    def convert(self, where: str, record: Json) -> Iterator[FileRecord]:
        texts = [
            record.get("conversations_memory"),
            *object_in(record, "project_memories").values(),
            *(file.get("content") for file in objects_in(record, "memory_files")),
        ]
        paragraphs = (
            (where, paragraph)
            for text in texts
            if isinstance(text, str)
            for paragraph in paragraphs_in([_with_headings(text)])
        )
        yield from read_document(self.source.path, paragraphs)


def _with_headings(text: str) -> str:
    """Turn the lines in bold or italics, which head its sections, into Markdown's headings."""
    text = _FRONT_MATTER.sub("", text)
    return _ITALIC_HEADING.sub(r"### \1", _BOLD_HEADING.sub(r"## \1", text))
