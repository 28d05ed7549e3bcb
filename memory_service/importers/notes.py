"""Reads text and Markdown as a note for each paragraph, so a grown file adds only what is new."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from memory_service.importers.records import NoteRecord, digest
from memory_service.importers.sources import Source

_LONGEST = 100_000
_HEADING = re.compile(r"#{1,6} \S.{0,200}")
# A PEM block counts as code: redaction could not know a key's body that was cut from its header.
_FENCE = re.compile(r"\s*+(?:```++[^`]*|~~~.*|-----(?:BEGIN|END) [^-]*-----)")
_RULE = re.compile(r"[-*_= ]+")


def read_notes(source: Source) -> Iterator[NoteRecord]:
    name = PurePosixPath(source.name).name
    for line, text in _under_headings(_paragraphs(source)):
        yield NoteRecord(where=f"line {line}", id=digest("note", text), text=text, source=name)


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
