"""The event that a coding agent writes to a hook's standard input."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memory_service.domain.errors import InvalidError
from memory_service.domain.ids import check_id


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """The fields that Claude Code and Codex share. `session` is as an import would name it."""

    name: str
    agent: str
    session: str
    folder: Path
    transcript: Path | None
    prompt: str
    answer: str


def read_event(data: bytes) -> Event:
    """Parse an event, or raise `InvalidError` naming what is wrong with it."""
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise InvalidError("Standard input is not a hook's event, which is one JSON object.")
    name, own_session = _text(fields, "hook_event_name"), _text(fields, "session_id")
    if not (name and own_session):
        raise InvalidError(f"The event has no {'session_id' if name else 'hook_event_name'}.")
    if name == "UserPromptSubmit" and fields.get("prompt") is None:
        raise InvalidError("The event has no prompt.")
    folder, path = Path(_text(fields, "cwd")), _text(fields, "transcript_path")
    transcript = folder / Path(path).expanduser() if path else None
    is_codex = "turn_id" in fields or Path(path).name.startswith("rollout-")
    agent = "codex" if is_codex else "claude-code"
    return Event(
        name=name,
        agent=agent,
        session=check_id(f"{agent}-{own_session}", "session_id"),
        folder=folder,
        transcript=transcript,
        prompt=_text(fields, "prompt"),
        answer=_text(fields, "last_assistant_message"),
    )


def _text(fields: dict[str, Any], name: str) -> str:
    if not isinstance(value := fields.get(name), str | None):
        raise InvalidError(f"The event's {name} must be a string.")
    return value or ""
