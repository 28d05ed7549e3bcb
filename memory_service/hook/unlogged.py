"""Stores the turns of a session that has no transcript, from its events alone.

A prompt waits in the session's scratchpad until its turn ends, so that it is redacted and can be
erased like anything else, and is kept nowhere on the agent's machine.
"""

from itertools import count

from memory_client import Client, InvalidError, NotFoundError, TooLargeError
from memory_service.domain.memory import Draft, Role
from memory_service.hook.events import Event
from memory_service.importers.records import NewMemory
from memory_service.importers.sending import line_of
from memory_service.importers.transcripts import id_by_words

_BLOCK = "hook-prompt"


def hold_prompt(event: Event, client: Client) -> None:
    """Keep a prompt until its turn ends. One that is still held was of an interrupted turn."""
    if (held := _held_prompt(event, client)) and held != event.prompt:
        _append(event, client, "user", held)
    try:
        client.set_block(_BLOCK, event.prompt, session=event.session)
    except (TooLargeError, InvalidError):  # a block is shorter than a turn may be
        _append(event, client, "user", event.prompt)
        client.set_block(_BLOCK, " ", session=event.session)


def store_unlogged(event: Event, client: Client) -> None:
    """Store the held prompt and the event's answer. An event that comes twice adds nothing."""
    held = _held_prompt(event, client)
    prompt = event.prompt if held is None else held
    said: dict[Role, str] = {"user": prompt, "assistant": event.answer}
    for role, text in said.items():
        if held is not None:
            _append(event, client, role, text)
        elif text.strip():
            client.import_records([line_of(turn_by_words(event, role, text, 1))])
    if held is not None:
        client.delete_block(_BLOCK, session=event.session)


def turn_by_words(event: Event, role: Role, text: str, repeat: int) -> NewMemory:
    """Make the `repeat`th turn of the event's session in which `role` says `text`."""
    turn_id = id_by_words(event.session, role, text, repeat)
    draft = Draft(
        kind="message", id=turn_id, session=event.session, agent=event.agent, role=role, text=text
    )
    return NewMemory("the event", draft, (turn_id,))


def _held_prompt(event: Event, client: Client) -> str | None:
    try:
        return client.block(_BLOCK, session=event.session).text
    except NotFoundError:
        return None


def _append(event: Event, client: Client, role: Role, text: str) -> None:
    """Store a turn as new, however often the session has had the same words."""
    for repeat in count(1) if text.strip() else ():
        if client.import_records([line_of(turn_by_words(event, role, text, repeat))]).imported:
            return
