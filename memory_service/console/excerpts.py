"""Cuts stored text into what a page shows: a start, a rest that unfolds, and marked stretches."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from memory_service.domain.memory import Memory, Part, Span
from memory_service.domain.recall import Found
from memory_service.text.keywords import query_terms, terms

# The HTML element of a mark: what matched, what a quote leaves out, and what an edit changes.
Tag = Literal["mark", "s", "del", "ins"]

MOST_CHARACTERS = 100_000  # of one text on one page
_CHARACTERS_AROUND = 160
_TURNS_BEFORE = 3
_HEAD_LINES, _HEAD_CHARACTERS = 8, 600
_LEAST_FOLDED = 200
_LONGEST_WORD = 40
_WORD = re.compile(r"\w+(?:[-./\\:@'’+]\w+)*")


class Mark(NamedTuple):
    span: Span
    tag: Tag


class Stretch(NamedTuple):
    """A run of text that is marked in one way, or not at all. `start` is its place in the text."""

    start: int
    text: str
    tag: Tag | None = None


@dataclass(frozen=True, slots=True)
class FoldedText:
    """The stretches of a text that are in view, and the `rest` that are folded away."""

    head: list[Stretch]
    rest: list[Stretch]


def excerpt(text: str, span: Span, marks: Iterable[Mark] = (), fold: bool = True) -> FoldedText:
    """Cut a span of a text at its marks and, if it is long, at a fold."""
    ordered = sorted(marks)
    middle = _fold_at(text, span) if fold else span.end
    return FoldedText(
        list(_stretches(text, Span(span.start, middle), ordered)),
        list(_stretches(text, Span(middle, span.end), ordered)),
    )


def on_a_page(text: str, holding: Span | None = None) -> Span:
    """Choose as much of a text as a page takes: its start, unless that would miss `holding`."""
    is_beyond = holding is not None and holding.end > MOST_CHARACTERS
    start = around(text, holding).start if holding and is_beyond else 0
    return Span(start, min(len(text), start + MOST_CHARACTERS))


def cursor_before(seq: int) -> int:
    """Give the cursor of a session's page that leads up to a turn with a few others."""
    return max(seq - 1 - _TURNS_BEFORE, 0)


def around(text: str, span: Span) -> Span:
    """Widen a span by a line or so on each side."""
    start = max(min(span.start, len(text)) - _CHARACTERS_AROUND, 0)
    return Span(start, min(span.end + _CHARACTERS_AROUND, len(text)))


def parts_within(memory: Memory, span: Span) -> Iterator[tuple[Part, Span]]:
    """Yield the prose, calls and results that a span touches, each with its share of the span."""
    for part in memory.all_parts:
        start, end = max(part.span.start, span.start), min(part.span.end, span.end)
        if start < end or start == end == part.span.start == part.span.end:
            yield part, Span(start, end)


def passage_marks(memory: Memory, passage: Span | None) -> list[Mark]:
    """Mark a passage in each part that it touches."""
    within = parts_within(memory, passage) if passage else ()
    return [Mark(span, "mark") for _, span in within if span.start < span.end]


def hit_marks(hit: Found, query: str) -> list[Mark]:
    """Mark the query's words in a hit's passage, and the requests that its quote leaves out."""
    requests = [Mark(span, "s") for span in hit.requests]
    return requests + [Mark(span, "mark") for span in matched_words(hit, query)]


def matched_words(hit: Found, query: str) -> list[Span]:
    """Find the query's words in a hit's passage, in any form that the keyword search matches."""
    wanted, spans = set(query_terms(query)), []
    for word in _WORD.finditer(hit.memory.text, *hit.span):
        if matched := wanted.intersection(terms(word[0])):
            spans += _within_word(word, matched)
    return spans


def _within_word(word: re.Match[str], matched: set[str]) -> list[Span]:
    """Find matched terms in a word, which is a whole clause in a script that has no spaces."""
    unspaced = [term for term in matched if len(term) <= 2 and not term.isascii()]
    pattern = re.compile("|".join(map(re.escape, sorted(unspaced, key=len, reverse=True))))
    found = list(pattern.finditer(word.string, *word.span())) if unspaced else []
    return [Span(*each.span()) for each in found or [word]]


def _fold_at(text: str, span: Span) -> int:
    """Find where a text's first lines end, between words. Too short a rest is not folded."""
    lines = text[span.start : span.start + _HEAD_CHARACTERS].split("\n")
    head = "\n".join(lines[:_HEAD_LINES])
    if len(head) == _HEAD_CHARACTERS and " " in head[-_LONGEST_WORD:]:
        head = head.rpartition(" ")[0]
    fold = span.start + len(head)
    return fold if span.end - fold >= _LEAST_FOLDED else span.end


def _stretches(text: str, span: Span, marks: Iterable[Mark]) -> Iterator[Stretch]:
    """Split a span at its marks, which are in order. Where two overlap, the first one shows."""
    done = span.start
    for mark in marks:
        start, end = max(mark.span.start, done), min(mark.span.end, span.end)
        if start < end:
            if done < start:
                yield Stretch(done, text[done:start])
            yield Stretch(start, text[start:end], mark.tag)
            done = end
    if done < span.end:
        yield Stretch(done, text[done : span.end])
