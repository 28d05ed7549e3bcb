"""Plain text and Markdown."""

from collections.abc import Iterator

from memory_service.importers.notes import paragraphs_of, read_document
from memory_service.importers.readers import TextReader
from memory_service.importers.records import FileRecord
from memory_service.importers.sources import Source


class Text(TextReader):
    name = "text or Markdown"
    suffixes = (".txt", ".text", ".md", ".markdown")
    last_resort = True

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return source.suffix in (*cls.suffixes, "")

    def read(self) -> Iterator[FileRecord]:
        paragraphs = ((f"line {line}", text) for line, text in paragraphs_of(self.source))
        return read_document(self.source.path, paragraphs)
