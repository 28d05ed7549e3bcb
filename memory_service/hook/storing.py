"""Stores what is new in a transcript, under the ids that an import of it would use."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from memory_client import Client, RateLimitedError
from memory_service.domain.errors import InvalidError
from memory_service.hook.events import Event
from memory_service.hook.unlogged import store_unlogged, turn_by_words
from memory_service.importers.reading import read_file
from memory_service.importers.records import FileRecord, NewMemory, Skipped
from memory_service.importers.sending import Importer, line_of


def store_turns(event: Event, client: Client, warn: Callable[[str], None]) -> None:
    """Store the turns that the space lacks. The hook keeps no state, so it asks which they are."""
    if event.transcript is None:
        store_unlogged(event, client)
        return
    if event.name != "Stop" and not event.transcript.exists():  # a session with no prompt
        return
    with event.transcript.open("rb") as stream:
        records = list(read_file(event.transcript.name, stream))
    turns = [record for record in records if isinstance(record, NewMemory)]
    if not all(turn.draft.agent for turn in turns):
        raise InvalidError(f"{event.transcript} is not a transcript of Claude Code or Codex.")
    if late := _late_answer(event, turns):
        records.append(late)
    new = records[_resume_at(client, records) :]
    Importer(client, warn, _give_up).run(map(_from_the_hook, new))


def _late_answer(event: Event, turns: Sequence[NewMemory]) -> NewMemory | None:
    """Make a turn of the event's answer, if the transcript does not end in an answer yet.

    Claude Code may run the hook before it has logged the last message. When the message is logged,
    it is known by its words.
    """
    last = turns[-1].draft if turns else None
    if not event.answer.strip() or (last and last.role == "assistant" and not last.parts):
        return None
    session, words = (last and last.session) or event.session, event.answer.strip()
    said = (turn.draft.text.strip() for turn in turns if turn.draft.role == "assistant")
    repeat = 1 + sum(text == words for text in said)
    return turn_by_words(replace(event, session=session), "assistant", words, repeat)


def _resume_at(client: Client, records: Sequence[FileRecord]) -> int:
    """Find the place of a recent prompt that is stored, looking twice as far back each time.

    Turns are stored in order, so all before it are stored too.
    """
    prompts = [
        (place, record)
        for place, record in enumerate(records)
        if isinstance(record, NewMemory) and record.draft.role == "user"
    ]
    back = 2
    while back < len(prompts):
        place, prompt = prompts[-back]
        # Its text is left out, since only its ids matter and it may be too long to store.
        if client.import_records([line_of(prompt) | {"text": ""}], dry_run=True).skipped:
            return place
        back *= 2
    return 0


def _from_the_hook(record: FileRecord) -> FileRecord:
    if isinstance(record, NewMemory):
        return replace(record, draft=replace(record.draft, origin="api"))
    if isinstance(record, Skipped):
        return replace(record, where=f"the transcript's {record.where}")
    return record


def _give_up(seconds: float) -> None:
    raise RateLimitedError("The service is busy, so the end of the next turn will store this one.")
