"""An HTML page, whose visible text becomes notes."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain

from memory_service.domain.errors import InvalidError
from memory_service.importers.html_text import markdown_of
from memory_service.importers.notes import paragraphs_in, read_document
from memory_service.importers.readers import TextReader
from memory_service.importers.records import FileRecord
from memory_service.importers.sources import Source

_CHUNK = 1024**2
_START = re.compile(r"<!doctype html|<html[\s>]", re.IGNORECASE)
# As notes, these pages would turn what an assistant said into facts about the user.
_CHAT_PAGES = {
    'class="outer-cell mdl-cell': (
        "Google Takeout's activity as HTML, whose times have no usable zone. In Takeout, choose "
        "My Activity, then Multiple formats, then JSON, and import that export."
    ),
    "var jsonData = [": "ChatGPT's export as a page. Import the zip or its conversations.json.",
}


class WebPage(TextReader):
    name = "an HTML page"
    suffixes = (".html", ".htm", ".xhtml")

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return source.suffix in cls.suffixes or bool(
            not source.suffix and _START.match(source.head)
        )

    def read(self) -> Iterator[FileRecord]:
        source = self.source
        for mark, advice in _CHAT_PAGES.items():
            if mark in source.head:
                raise InvalidError(f"{source.name} seems to be {advice}")
        texts = paragraphs_in(markdown_of(iter(partial(source.read, _CHUNK), ""), source.name))
        if (first := next(texts, None)) is None:
            raise InvalidError(
                f"{source.name} is a page with no text, perhaps because a script draws it. "
                "Copy its text from a browser into a .txt file."
            )
        numbered = ((f"paragraph {n}", text) for n, text in enumerate(chain([first], texts), 1))
        return read_document(source.path, numbered)
