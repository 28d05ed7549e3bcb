"""Reading a stored session as a conversation that both OpenAI and Anthropic accept."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any

from memory_service.domain.memory import Memory, Part, Span
from memory_service.fence.block import enclose
from memory_service.fence.quotes import as_lines
from memory_service.prompt.conversation import (
    CHARACTERS_A_TOKEN,
    Conversation,
    PromptTurn,
    StoredAt,
    TurnGroup,
    arguments_preview,
    preview_limit,
    result_limit,
)
from memory_service.prompt.cost import Message, as_object, prompt_cost
from memory_service.store.transcript import StoredTurn, Transcript
from memory_service.text.redaction import Redactor

NO_RESULT = "[No result was recorded.]"
# Later than any stored turn: the place of a new message, and the start of an empty window.
AFTER_LAST_SEQ = 2**62

# The most results that wait for their calls, so that a session of nothing else is read lazily too.
_MOST_WAITING = 256
_OPENING_TOKENS = 500

_Piece = tuple[StoredTurn, Part]


def read_session(
    transcript: Transcript,
    max_tokens: int,
    system: tuple[Message, ...],
    message: str | None,
    redactor: Redactor,
) -> Conversation:
    """Read the session, and add `message` unless that is its last turn already."""
    reader = _SessionReader(transcript, max_tokens)
    earlier = reader.groups()
    last = next(earlier, None)
    current = unstored_request(message)
    if last and last.is_request:
        turn = last.turns[0]
        if message is None:
            # One that cannot fit is not refused, as a `message` would be, but cut like any goal.
            if turn.shown is None and prompt_cost(system) + last.tokens <= max_tokens:
                current, last = last, None
        elif turn.text.strip() in (message.strip(), redactor.text(message)[0].strip()):
            said = PromptTurn({**turn.message, "content": message}, turn.stored_at)
            current, last = TurnGroup(last.seq, (said,)), None
    request = None if current else transcript.request(latest=True)
    goal = reader.speech(request) if request else None
    first, asked = transcript.request(latest=False), current or goal
    return Conversation(
        system=system,
        current=current,
        earlier=chain([last] if last else [], earlier),
        goal=goal,
        opening=_opening(transcript, first) if first and asked and first.seq < asked.seq else None,
    )


def unstored_request(message: str | None) -> TurnGroup | None:
    return (
        TurnGroup(AFTER_LAST_SEQ, (PromptTurn({"role": "user", "content": message}),))
        if message
        else None
    )


def _opening(transcript: Transcript, message: StoredTurn) -> Memory | None:
    group = _SessionReader(transcript, _OPENING_TOKENS).speech(message)
    return _memory(message, group.turns[0].message["content"]) if group else None


@dataclass(frozen=True, slots=True)
class _SessionReader:
    transcript: Transcript
    max_tokens: int

    def groups(self) -> Iterator[TurnGroup]:
        """Yield the session's groups, newest first, with each tool call beside its result."""
        callers: list[StoredTurn] = []
        results: list[_Piece] = []
        for message in chain.from_iterable(map(_steps, self.transcript.newest_first())):
            if _calls(message):
                callers.insert(0, message)
                if len(callers) >= len(results) or not _pair(callers, results)[1]:
                    yield from self._tool_groups(callers, results)
                    callers, results = [], []
            elif speech := self.speech(message):
                yield from self._tool_groups(callers, results)
                callers, results = [], []
                yield speech
            if answers := _results(message):
                if callers or len(results) >= _MOST_WAITING:
                    yield from self._tool_groups(callers, results)
                    callers, results = [], []
                results = answers + results
        yield from self._tool_groups(callers, results)

    def _tool_groups(self, callers: list[StoredTurn], results: list[_Piece]) -> Iterator[TurnGroup]:
        """Group calls with their results. Calls made side by side become one message."""
        pairs, unpaired = _pair(callers, results)
        yield from map(self._unpaired_result, reversed(unpaired))
        if not callers:
            return
        said = [group.turns[0] for caller in callers if (group := self.speech(caller))]
        turn = said[0] if len(said) == 1 else PromptTurn({}, StoredAt(id=callers[0].id))
        message = {
            **turn.message,
            "role": "assistant",
            "content": "\n".join(each.message["content"] for each in said) or None,
            "tool_calls": [self._call(*call) for call, _ in pairs],
        }
        answers = (self._result(call.call_id, result) for (_, call), result in pairs)
        yield TurnGroup(callers[0].seq, (replace(turn, message=message), *answers))

    def speech(self, message: StoredTurn) -> TurnGroup | None:
        """What the user or the assistant said in a message, if anything."""
        own = ("text",) if message.role == "assistant" else ("text", "tool_call")
        spans = [part.span for part in message.parts if part.type in own]
        if message.role == "tool" or not spans:
            return None
        text, size = self._read(message, spans, self.max_tokens)
        if not text.strip():
            return None
        # OpenAI refuses a name with any of these in it.
        name = {"name": re.sub(r"[\s<|\\/>]+", "_", message.name)[:64]} if message.name else {}
        stored_at = StoredAt(id=message.id, start=spans[0].start)
        turn = PromptTurn({"role": message.role, "content": text, **name}, stored_at)
        if len(text) < size:
            turn = turn.preview(self.max_tokens, size)
        return TurnGroup(message.seq, (turn,))

    def _call(self, message: StoredTurn, part: Part) -> dict[str, Any]:
        arguments, size = self._read(message, [part.span], self.max_tokens)
        if len(arguments) < size:
            arguments = arguments_preview(arguments, message.id, self.max_tokens)
        elif (parsed := as_object(arguments)) in ({}, {"input": arguments}):
            arguments = json.dumps(parsed, ensure_ascii=False)
        tool = re.sub(r"[^a-zA-Z0-9_-]", "_", part.tool or "tool")[:64]
        function = {"name": tool, "arguments": arguments}
        return {"id": part.call_id or "call", "type": "function", "function": function}

    def _result(self, call_id: str | None, result: _Piece | None) -> PromptTurn:
        answer = {"role": "tool", "tool_call_id": call_id or "call"}
        if result is None:
            return PromptTurn({**answer, "content": NO_RESULT})
        message, part = result
        limit, preview = result_limit(self.max_tokens), preview_limit(self.max_tokens)
        text, size = self._read(message, [part.span], limit)
        stored_at = StoredAt(id=message.id, start=part.span.start)
        turn = PromptTurn({**answer, "content": text}, stored_at, part.is_error)
        return turn.preview(preview, size) if len(text) < size else turn.within(limit, preview)

    def _unpaired_result(self, result: _Piece) -> TurnGroup:
        """Fence a result that has no call, since providers would refuse it as a tool's message."""
        message, part = result
        turn = self._result(None, result)
        text = turn.message["content"]
        quoted = replace(_memory(message, text), role="tool", name=part.tool)
        block = enclose([as_lines(quoted, Span(0, len(text)))])
        turn = replace(turn, message={"role": "user", "content": block})
        return TurnGroup(message.seq, (turn,), fenced=True)

    def _read(self, message: StoredTurn, spans: list[Span], tokens: int) -> tuple[str, int]:
        """Read as much of the spans as could fit in `tokens`, and give their whole size too."""
        left, pieces = tokens * CHARACTERS_A_TOKEN, []
        for start, end in spans:
            if left > 0:
                pieces.append(self.transcript.read(message, Span(start, min(end, start + left))))
                left -= end - start + 1
        return "\n".join(pieces), sum(end - start + 1 for start, end in spans) - 1


def _memory(message: StoredTurn, text: str) -> Memory:
    return Memory(
        id=message.id,
        pk=message.pk,
        kind="message",
        seq=message.seq,
        role=message.role,
        name=message.name,
        text=text,
        created_at=message.created_at,
        utc_offset=message.utc_offset,
        timezone=message.timezone,
    )


def _steps(message: StoredTurn) -> list[StoredTurn]:
    """Split an assistant's turn at the results that it holds, and give the last step first.

    It holds some if its provider ran the tools, or if it is a whole run of the AI SDK.
    """
    if message.role != "assistant":
        return [message]
    runs = groupby(message.parts, lambda part: part.type == "tool_result")
    return [
        replace(message, role="tool" if are_results else "assistant", parts=tuple(parts))
        for are_results, parts in runs
    ][::-1]


def _calls(message: StoredTurn) -> list[_Piece]:
    is_caller = message.role == "assistant"
    return [(message, part) for part in message.parts if is_caller and part.type == "tool_call"]


def _results(message: StoredTurn) -> list[_Piece]:
    is_tool = message.role == "tool" and message.size > 0
    return [(message, part) for part in message.parts if is_tool or part.type == "tool_result"]


def _pair(
    callers: list[StoredTurn], results: list[_Piece]
) -> tuple[list[tuple[_Piece, _Piece | None]], list[_Piece]]:
    """Pair calls with results, and give the results left over.

    Ids may repeat or be missing. The tool's name then decides, and after that the order.
    """
    waiting: dict[str | None, list[_Piece]] = {}
    for result in reversed(results):
        waiting.setdefault(result[1].call_id, []).append(result)
    pairs = []
    for call in chain.from_iterable(map(_calls, callers)):
        answers = waiting.get(call[1].call_id) or waiting.get(None) or []
        nearest = reversed(range(len(answers))[-_MOST_WAITING:])
        named = (n for n in nearest if answers[n][1].tool == call[1].tool)
        pairs.append((call, answers.pop(next(named, -1)) if answers else None))
    left = chain.from_iterable(waiting.values())
    return pairs, sorted(left, key=lambda result: (result[0].seq, result[1].span))
