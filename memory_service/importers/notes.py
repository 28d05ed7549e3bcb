"""Cuts a document into a note for each paragraph, so that a grown one adds only what is new."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from memory_service.domain.memory import Draft
from memory_service.importers.records import NewMemory, WholeDocument, digest, spellings
from memory_service.importers.sources import STANDARD_INPUT, Source

_LONGEST = 100_000
_HEADING = re.compile(r"#{1,6} \S.{0,200}")
# A PEM block counts as code: redaction could not know a key's body that was cut from its header.
_FENCE = re.compile(r"\s*+(?:```++[^`]*|~~~.*|-----(?:BEGIN|END) [^-]*-----)")
_RULE = re.compile(r"[-*_= ]+")


def paragraphs_of(source: Source) -> Iterator[tuple[int, str]]:
    """Yield each paragraph of a text or of Markdown, led by its headings, with its line number."""
    return _under_headings(_paragraphs(source))


def paragraphs_in(pieces: Iterable[str]) -> Iterator[str]:
    """Yield the paragraphs of Markdown that was made from, or found in, a file of another kind."""
    chunks = (piece.replace("\0", "").encode(errors="replace") for piece in pieces)
    return (text for _, text in paragraphs_of(Source("the text", chunks, None)))


def read_document(
    path: str, paragraphs: Iterable[tuple[str, str]]
) -> Iterator[NewMemory | WholeDocument]:
    """Make a note of each paragraph, which comes after its place in the file."""
    name, all_ids = PurePosixPath(path).name, set[str]()
    metadata = {"source": name} if name == path else {"source": name, "path": path}
    for where, text in paragraphs:
        ids = note_ids(text)
        all_ids.update(ids)
        draft = Draft(kind="semantic", id=ids[0], text=text, metadata=metadata, origin="import")
        yield NewMemory(where, draft, ids)
    if path != STANDARD_INPUT:  # which is a different document each time
        yield WholeDocument(path, path, frozenset(all_ids))


def note_ids(text: str) -> tuple[str, ...]:
    """Give a paragraph's id, and then any others that it may be stored under."""
    return tuple(digest("note", spelling) for spelling in dict.fromkeys(spellings(text)))


def _under_headings(paragraphs: Iterator[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Put each paragraph's headings before it. A heading with no paragraph stands alone."""
    headings: list[str] = []
    unused_at = 0
    for line, text in paragraphs:
        if _HEADING.fullmatch(text):
            outer = [heading for heading in headings if heading.index(" ") < text.index(" ")]
            if unused_at and outer != headings:
                yield unused_at, "\n".join(headings)
            headings, unused_at = [*outer, text], line
        elif not _RULE.fullmatch(text):
            yield line, "\n".join([*headings, text])
            unused_at = 0
    if unused_at:
        yield unused_at, "\n".join(headings)


def _paragraphs(source: Source) -> Iterator[tuple[int, str]]:
    """Yield each paragraph and heading with its line number.

    Code stays whole, and a line that ends in a colon stays with what it introduces.
    """
    held: list[str] = []
    start, size, number, in_code = 0, 0, 1, False
    for piece in source.lines(_LONGEST):
        line = piece.rstrip()
        in_code ^= bool(_FENCE.fullmatch(line))
        heading = not in_code and _HEADING.fullmatch(line)
        ended = not (line or in_code or (held and held[-1].endswith(":")))
        if held and (ended or heading or size >= _LONGEST):
            yield start, "\n".join(held).rstrip()
            held, size = [], 0
        if heading:
            yield number, line
        elif line or (held and in_code):
            start = start if held else number
            held.append(line)
            size += len(line) + 1
        number += piece.endswith("\n")
    if held:
        yield start, "\n".join(held).rstrip()
