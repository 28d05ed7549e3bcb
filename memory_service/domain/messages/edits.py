"""Keeping a turn's calls and results through an edit, of its parts or of its whole text.

Every part of a turn is a run of whole lines. So each line of the new text goes to the part that
held the same line, or the likest one, in the old text:

    Let me lok.             Let me look.            prose
    weather({"at": 1})  ->  One moment.             prose, as a call does not grow
                            weather({"at": 1})      the same call, with its arguments

A part that gets no line is left empty. It is kept, so that calls and results stay paired.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate

from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import Memory, Part, Span
from memory_service.domain.messages.pieces import Piece, join

_MOST_COMPARISONS = 250_000  # of an old line with a new one
_CHARACTERS_COMPARED = 200
_CALL_OPENING = re.compile(r"[\w.:-]+\(")


def with_part_texts(memory: Memory, texts: Sequence[str]) -> tuple[str, tuple[Part, ...]]:
    """Build a memory's text and parts from a new text for each of its `all_parts`.

    Prose that is emptied goes. Arguments that were JSON must still be, as a provider reads them.
    """
    if len(texts) != len(memory.all_parts):
        raise InvalidError("Give one text for each part of this memory.", field="text")
    if list(texts) == [part.span.of(memory.text) for part in memory.all_parts]:
        return memory.text, memory.parts
    pieces = []
    for part, text in zip(memory.all_parts, texts, strict=True):
        was_json = part.type == "tool_call" and not _json_fault(part.span.of(memory.text))
        if was_json and (fault := _json_fault(text)):
            raise InvalidError(
                f"The arguments of {part.tool} are no longer JSON. {fault}.", field="text"
            )
        if text or part.type != "text":
            pieces.append(Piece(part.type, text, part.call_id, part.tool, part.is_error))
    return join(pieces)


def _json_fault(text: str) -> str | None:
    try:
        json.loads(text)
    except (ValueError, RecursionError) as error:
        return str(error)
    return None


def parts_after_edit(parts: tuple[Part, ...], old: str, new: str) -> tuple[Part, ...]:
    """Move the parts of the text `old` to their places in the text `new`."""
    if not parts:
        return ()
    old_lines, new_lines = old.split("\n"), new.split("\n")
    owners = _new_owners(old_lines, new_lines, _old_owners(parts, old_lines))
    starts = _line_starts(new_lines)
    moved: list[Part] = []
    first = 0
    for number, part in enumerate(parts):
        after = bisect_right(owners, number)
        start = min(starts[first], len(new))
        span = Span(start, max(start, starts[after] - 1))
        moved += (
            _call_in(new, span, part) if part.type == "tool_call" else [replace(part, span=span)]
        )
        first = after
    return tuple(part for part in moved if part.type != "text" or part.span.start < part.span.end)


def _line_starts(lines: Sequence[str]) -> list[int]:
    return list(accumulate((len(line) + 1 for line in lines), initial=0))


def _old_owners(parts: Sequence[Part], lines: Sequence[str]) -> list[int]:
    """Give each line the number of the first part that reaches it."""
    starts = _line_starts(lines)
    owners: list[int] = []
    for number, part in enumerate(parts):
        reach = bisect_right(starts, part.span.end)
        # An earlier edit may have emptied a part, which then sits at the start of another's line.
        is_emptied = part.span.start == part.span.end == starts[reach - 1] and lines[reach - 1]
        if not is_emptied:
            owners += [number] * (reach - len(owners))
    return owners + [owners[-1] if owners else 0] * (len(lines) - len(owners))


def _new_owners(old: Sequence[str], new: Sequence[str], owners: Sequence[int]) -> list[int]:
    """Give each new line the number of a part. The numbers never go down."""
    head = _shared_start(old, new)
    tail = _shared_start(old[head:][::-1], new[head:][::-1])
    was, now = old[head : len(old) - tail], new[head : len(new) - tail]
    steps: Sequence[tuple[str, int, int, int, int]] = [("replace", 0, len(was), 0, len(now))]
    if len(was) * len(now) <= _MOST_COMPARISONS:
        steps = SequenceMatcher(None, was, now).get_opcodes()
    found = list(owners[:head])
    for _, first, after, first_new, after_new in steps:
        lines, theirs = was[first:after], owners[head + first : head + after]
        before = found[-1] if found else owners[0]
        found += _likest(lines, now[first_new:after_new], theirs or [before])
    return found + list(owners[len(old) - tail :])


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (n for n, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(differing, min(len(old), len(new)))


def _likest(old: Sequence[str], new: Sequence[str], owners: Sequence[int]) -> list[int]:
    """Share out the lines that replaced `old`, each to the owner of the line most like it."""
    if owners[0] == owners[-1]:
        return [owners[0]] * len(new)
    if len(old) == len(new):
        return list(owners)
    if len(old) * len(new) > _MOST_COMPARISONS:
        raise InvalidError(
            "This edit changes too much to tell which call or result each line belongs to. Edit "
            "them one at a time.",
            field="text",
        )
    old_words, place, found = [_words(line) for line in old], 0, []
    for words in map(_words, new):
        likeness = [len(words & each) / (len(words | each) or 1) for each in old_words[place:]]
        place += likeness.index(max(likeness))
        found.append(owners[place])
    return found


def _words(line: str) -> set[str]:
    return set(re.findall(r"\w+", line[:_CHARACTERS_COMPARED].casefold()))


def _call_in(text: str, lines: Span, call: Part) -> list[Part]:
    """Find `tool(arguments)` in a call's lines. Whatever else is in them is prose."""
    named = re.compile(rf"^{re.escape(call.tool or '')}\(", re.MULTILINE)
    opening = named.search(text, *lines) or _CALL_OPENING.match(text, *lines)
    closing = text.rfind(")", opening.end(), lines.end) if opening else -1
    if opening is None or closing < 0:
        return [Part("text", lines), replace(call, span=Span(lines.end, lines.end))]
    rest = closing + 1 + text.startswith("\n", closing + 1, lines.end)
    return [
        Part("text", Span(lines.start, max(lines.start, opening.start() - 1))),
        replace(call, span=Span(opening.end(), closing), tool=opening[0][:-1]),
        Part("text", Span(rest, lines.end)),
    ]
