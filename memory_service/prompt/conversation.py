"""A conversation as groups of turns, each kept or dropped whole, and previews of long ones."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from memory_service.domain.memory import Memory
from memory_service.fence.escaping import one_line
from memory_service.prompt.cost import Message, is_text, message_cost, text_of
from memory_service.text.tokens import count_within, longest_fit

_PREVIEW_TOKENS = 500
# A text with more characters than this for each token allowed is too long, without counting.
CHARACTERS_A_TOKEN = 8


def result_limit(max_tokens: int) -> int:
    """The most that a tool's result may take before it becomes a preview."""
    return min(max(max_tokens // 4, 128), 8000)


def preview_limit(max_tokens: int) -> int:
    return min(result_limit(max_tokens), _PREVIEW_TOKENS)


@dataclass(frozen=True, slots=True, kw_only=True)
class StoredAt:
    """Where a message's text is stored: its memory's `id`, and its `start` in that memory."""

    id: str | None = None
    start: int = 0


@dataclass(frozen=True)
class PromptTurn:
    """One message. If it is a preview, it shows the first `shown` of `size` characters."""

    message: Message
    stored_at: StoredAt = field(default_factory=StoredAt)
    is_error: bool = False
    shown: int | None = None
    size: int | None = None

    @cached_property
    def tokens(self) -> int:
        return message_cost(self.message)

    @property
    def role(self) -> str:
        return str(self.message.get("role"))

    @property
    def text(self) -> str:
        return text_of(self.message)[: self.shown]

    def preview(self, limit: int, size: int | None = None) -> "PromptTurn":
        """Cut the text to `limit` tokens, with a notice of what is missing."""
        text = self.text
        whole = size or self.size or len(text)

        def render(length: int) -> str:
            return f"{text[:length]}\n{_notice(self.stored_at, length, whole)}".lstrip("\n")

        shown = longest_fit(render, len(text), limit)
        message = {**self.message, "content": render(shown)}
        return replace(self, message=message, shown=shown, size=whole)

    def within(self, limit: int, preview: int | None = None) -> "PromptTurn":
        """Cut the text, and each call's arguments, to a preview if they are over `limit`."""
        if self.tokens <= limit:
            return self
        turn = self
        content = self.message.get("content")
        only_text = not isinstance(content, list) or all(map(is_text, content))
        if only_text and count_within(text_of(self.message), limit) is None:
            turn = self.preview(preview or limit)
        if isinstance(calls := turn.message.get("tool_calls"), list):
            calls = [self._call_within(call, limit) for call in calls]
            turn = replace(turn, message={**turn.message, "tool_calls": calls})
        return turn if turn.tokens < self.tokens else self

    def _call_within(self, call: Any, limit: int) -> Any:
        function = call.get("function") if isinstance(call, dict) else None
        arguments = function.get("arguments") if isinstance(function, dict) else None
        if not isinstance(arguments, str) or count_within(arguments, limit) is not None:
            return call
        shorter = arguments_preview(arguments, self.stored_at.id, limit)
        return {**call, "function": {**call["function"], "arguments": shorter}}


def arguments_preview(arguments: str, memory_id: str | None, limit: int) -> str:
    """The start of a call's arguments, as JSON that is still valid."""

    def render(length: int) -> str:
        stored = {"whole_in_id": memory_id} if memory_id else {}
        return json.dumps({"preview": arguments[:length], **stored}, ensure_ascii=False)

    return render(longest_fit(render, len(arguments), min(limit, _PREVIEW_TOKENS)))


def _notice(stored_at: StoredAt, shown: int, size: int) -> str:
    if stored_at.id is None:
        return f"[Preview: the first {shown} of {size} characters.]"
    rest = f'id "{one_line(stored_at.id)}", from offset {stored_at.start + shown}'
    return f"[Preview: {shown} of {size} characters. The rest is stored under {rest}.]"


@dataclass(frozen=True)
class TurnGroup:
    """A message, or a message with tool calls and their results.

    `seq` orders the groups: it is the first turn's place in its session, or in the client's list.
    A `fenced` group is a result whose call is gone, quoted in a user's message.
    """

    seq: int
    turns: tuple[PromptTurn, ...]
    fenced: bool = False

    @cached_property
    def tokens(self) -> int:
        return sum(turn.tokens for turn in self.turns)

    @property
    def is_request(self) -> bool:
        return self.turns[0].role == "user" and not self.fenced

    @property
    def uses_tools(self) -> bool:
        return self.fenced or any(turn.role in ("tool", "function") for turn in self.turns)

    def capped(self, max_tokens: int) -> "TurnGroup":
        """Cut to previews what would crowd the other turns out of a prompt of this size."""
        result = result_limit(max_tokens), preview_limit(max_tokens)
        other = max(max_tokens // 3, result[0]), None
        return self._with([t.within(*result if t.role == "tool" else other) for t in self.turns])

    def fitted(self, room: int) -> "TurnGroup | None":
        """Shrink the group until it fits. Gives None if even its notices do not."""
        group, limit = self, room
        while group.tokens > room:
            if limit <= 0:
                return None
            limit = limit * 2 // 3
            group = self._with([turn.within(limit) for turn in self.turns])
        return group

    def _with(self, turns: list[PromptTurn]) -> "TurnGroup":
        unchanged = all(new is old for new, old in zip(turns, self.turns, strict=True))
        return self if self.fenced or unchanged else replace(self, turns=tuple(turns))


@dataclass(frozen=True, slots=True, kw_only=True)
class Conversation:
    """The turns that a prompt is made from.

    `earlier` runs from the newest group back, and is read only as far as a budget reaches.
    `current` is the message to be answered. Without one, an agent is in mid-task and `goal` is the
    user's latest request. `opening` is their first, with its `seq`, if a later one has followed.
    """

    system: tuple[Message, ...] = ()
    current: TurnGroup | None = None
    earlier: Iterator[TurnGroup]
    goal: TurnGroup | None = None
    opening: Memory | None = None
