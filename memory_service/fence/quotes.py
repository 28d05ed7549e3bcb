"""Wording one memory as reported speech: when, who, and what was said."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime

from memory_service.domain.memory import Memory, Part, Role, Span
from memory_service.domain.profile import ProfileLine
from memory_service.fence.defuse import MARK, defused
from memory_service.fence.escaping import escape, one_line
from memory_service.text.fence_tags import without_blocks

_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_NOTES = {
    "semantic": "a note{} recorded",
    "episodic": "a note{} of events recorded",
    "procedural": "a rule{} stated",
    "scratchpad": "the scratchpad block{} read",
}
_LONGEST_NAME = 64


def _name(name: str | None) -> str:
    return f" “{one_line(name[:_LONGEST_NAME])}”" if name else ""


def _day(moment: date) -> str:
    return f"{_WEEKDAYS[moment.weekday()]} {date.isoformat(moment)}"


def _speaker(memory: Memory, part: Part | None) -> Role:
    return "tool" if part and part.type == "tool_result" else memory.role or "user"


def _source(memory: Memory, part: Part | None) -> str:
    if memory.kind != "message":
        return _NOTES[memory.kind].format(_name(memory.key))
    if part and part.type == "tool_call":
        return f"the assistant called the tool{_name(part.tool)} with"
    if _speaker(memory, part) == "tool":
        tool = (part.tool if part else None) or (memory.name if memory.role == "tool" else None)
        verb = "failed with" if part and part.is_error else "returned"
        return f"{'the' if tool else 'a'} tool{_name(tool)} {verb}"
    agent = memory.agent if memory.role == "assistant" else None
    return f"the {memory.role or 'user'}{_name(memory.name or agent)} said"


def _by_part(memory: Memory, span: Span) -> Iterator[tuple[Part | None, Span]]:
    """Split a span by its parts, since one message can hold a tool's words and a user's."""
    if not memory.parts:
        yield None, span
    for part in memory.parts:
        shared = Span(max(span.start, part.span.start), min(span.end, part.span.end))
        if shared.start < shared.end:
            yield part, shared


def _extent(memory: Memory, span: Span) -> str:
    """Say where an excerpt lies in its text, and by which id the rest can be read."""
    size, span = memory.size, span.moved(memory.unread_before)
    if span.end - span.start >= size:
        return ""
    by_id = "" if memory.kind == "scratchpad" else f", id “{one_line(memory.id)}”"
    return f" (excerpt {span.start}-{span.end} of {size} characters{by_id})"


def _ending(memory: Memory, span: Span, with_id: bool) -> str:
    """An excerpt's extent, which has the id already, or else the id if it is wanted."""
    return _extent(memory, span) or (f" (id “{one_line(memory.id)}”)" if with_id else "")


def _lines(text: str) -> str:
    return "".join(f"> {line}\n" for line in escape(text).split("\n"))


def on_one_line(
    memory: Memory, span: Span, requests: Sequence[Span], *, with_id: bool = False
) -> str:
    """Quote a span without its requests, or give "" if it says nothing else."""
    sayings = []
    for part, within in _by_part(memory, span):
        if line := one_line(without_blocks(defused(memory.text, within, requests))):
            sayings.append(f"{_source(memory, part)}: “{line}”")
    if not sayings:
        return ""
    ending = _ending(memory, span, with_id)
    return f"- On {_day(memory.local_time)}, {'; '.join(sayings)}{ending}\n"


def as_lines(
    memory: Memory, span: Span, requests: Sequence[Span] = (), *, with_id: bool = False
) -> str:
    """Quote a span with its lines kept, each behind a mark that no stored line can leave."""
    ending, entries = _ending(memory, span, with_id), []
    for part, within in list(_by_part(memory, span)) or [(None, span)]:
        words = defused(memory.text, within, requests) or MARK * (within.end > within.start)
        heading = f"- On {_day(memory.local_time)}, {_source(memory, part)}{ending}:\n"
        entries.append(heading + _lines(words))
    return "".join(entries)


def preference_line(line: ProfileLine) -> str:
    """Quote a line of the profile. It has no date, so that saying it again changes no prompt."""
    return f"- The user{_name(line.speaker)} said: “{one_line(line.text)}”\n"


def summary_line(text: str, written: datetime) -> str:
    """Quote a session's summary on one line."""
    source = "a summary of this conversation's earlier turns said"
    return f"- On {_day(written)}, {source}: “{one_line(text)}”\n"


def today_line(today: date) -> str:
    """Tell a model the date, in the form that the quotes have theirs."""
    return f"- Today is {_day(today)}.\n"
