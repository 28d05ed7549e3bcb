"""Does what each event calls for, and makes the answer that the coding agent reads."""

import mmap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from memory_service.domain.errors import MemoryServiceError
from memory_service.hook.connection import SECONDS_TO_WAIT, Connection
from memory_service.hook.events import Event

# Both agents cut a longer context short, which would leave its fence open.
MOST_CHARACTERS = 10_000

_FIRST_BUDGET = 2000
_END_OF_A_PASTE = 1000
_SECONDS_TO_STORE = 30
_ENDS_A_TURN = ("Stop", "SessionEnd", "PreCompact")
_COMPACTION_MARKS = (b'"subtype":"compact_boundary"', b'"type":"compacted"')


def answer(event: Event, service: Connection, warn: Callable[[str], None]) -> dict[str, Any] | None:
    """Handle an event, and return what to print, if anything. Other events are ignored."""
    context = ""
    if event.name == "SessionStart":
        context = _within_limit(lambda budget: _rules_and_profile(service, budget))
    elif event.name == "UserPromptSubmit" and event.prompt.strip():
        context = _recall(event, service)
        if event.transcript is None:
            from memory_service.hook.unlogged import hold_prompt

            try:
                with service.client(SECONDS_TO_WAIT) as client:
                    hold_prompt(event, client)
            except MemoryServiceError as error:  # what was recalled is still of use
                warn(f"The prompt will not be stored. {error}")
    elif event.name in _ENDS_A_TURN:
        from memory_service.hook.storing import store_turns

        with service.client(_SECONDS_TO_STORE) as client:
            store_turns(event, client, warn)
    if not context:
        return None
    return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": context}}


def _rules_and_profile(service: Connection, budget: int) -> str:
    """Get what every prompt starts with, by asking for the context of a session with no turns."""
    built = service.ask("sessions/hook-session-start/context", max_tokens=budget, overflow="window")
    return "\n\n".join(message["content"] for message in built["messages"])


def _recall(event: Event, service: Connection) -> str:
    """Recall for a prompt, leaving out this session while the agent still has all of it."""
    is_whole = not (event.transcript and _was_compacted(event.transcript))
    others = {"exclude_session": event.session} if is_whole else {}
    query = _both_ends(event.prompt)

    def recall(budget: int) -> str:
        found = service.ask("recall", query=query, mode="prompt", filter=others, max_tokens=budget)
        return str(found["context"])

    return _within_limit(recall)


def _both_ends(prompt: str) -> str:
    """Cut the middle out of a long prompt, which is a paste with the request before or after it."""
    if len(prompt := prompt.strip()) <= 2 * _END_OF_A_PASTE:
        return prompt
    return f"{prompt[:_END_OF_A_PASTE]}\n{prompt[-_END_OF_A_PASTE:]}"


def _within_limit(build: Callable[[int], str]) -> str:
    budget = _FIRST_BUDGET
    while len(context := build(budget)) > MOST_CHARACTERS:
        budget = budget * 3 // 4
    return context


def _was_compacted(transcript: Path) -> bool:
    # Before its first prompt, a session's transcript is missing or empty.
    with (
        suppress(OSError, ValueError),
        transcript.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return any(data.find(mark) >= 0 for mark in _COMPACTION_MARKS)
    return False
