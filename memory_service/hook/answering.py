"""Does what each event calls for, and makes the answer that the coding agent reads."""

import mmap
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from memory_service.client import Client, Filter, MemoryServiceError
from memory_service.hook.events import Event

# Both agents cut a longer context short, which would leave its fence open.
MOST_CHARACTERS = 10_000

_FIRST_BUDGET = 2000
_ENDS_A_TURN = ("Stop", "SessionEnd", "PreCompact")
_COMPACTION_MARKS = (b'"subtype":"compact_boundary"', b'"type":"compacted"')


def answer(event: Event, client: Client, warn: Callable[[str], None]) -> dict[str, Any] | None:
    """Handle an event, and return what to print, if anything. Other events are ignored."""
    context = ""
    if event.name == "SessionStart":
        context = _within_limit(lambda budget: _rules_and_profile(client, budget))
    elif event.name == "UserPromptSubmit" and event.prompt.strip():
        context = _recall(event, client)
        if event.transcript is None:
            from memory_service.hook.unlogged import hold_prompt

            try:
                hold_prompt(event, client)
            except MemoryServiceError as error:  # what was recalled is still of use
                warn(f"The prompt will not be stored. {error}")
    elif event.name in _ENDS_A_TURN:
        from memory_service.hook.storing import store_turns

        store_turns(event, client, warn)
    if not context:
        return None
    return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": context}}


def _rules_and_profile(client: Client, budget: int) -> str:
    """Get what every prompt starts with, by asking for the context of a session with no turns."""
    messages = client.context("hook-session-start", max_tokens=budget, overflow="window").messages
    return "\n\n".join(message["content"] for message in messages)


def _recall(event: Event, client: Client) -> str:
    """Recall for a prompt, leaving out this session while the agent still has all of it."""
    is_whole = not (event.transcript and _was_compacted(event.transcript))
    others = Filter(exclude_session=event.session) if is_whole else None

    def recall(budget: int) -> str:
        return client.recall(event.prompt, mode="prompt", filter=others, max_tokens=budget).context

    return _within_limit(recall)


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
