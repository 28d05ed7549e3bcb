"""What the readers of coding agents' transcripts share with each other and with the hook.

A transcript is a log of events. All that was said is kept in the order in which it happened, even
if it was later rewound, because the hook stores it as it happens.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar

from memory_service.importers.conversations import checked_session, draft_of, titled
from memory_service.importers.readers import JsonReader, Options
from memory_service.importers.records import FileRecord, Json, NewMemory, digest, in_form
from memory_service.importers.sources import Source
from memory_service.importers.times import read_time

BY_THE_HOST = "written by the coding agent, not said by the user"
BY_A_SUBAGENT = "a subagent's work"


class TranscriptReader(JsonReader):
    """Reads the transcripts of the coding agent `agent`."""

    agent: ClassVar[str]
    takes_the_rest = True

    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options)
        self.titles: dict[str, object] = {}
        self._repeats: Counter[str] = Counter()

    def session_named(self, own_id: object) -> str:
        return checked_session(f"{self.agent}-{own_id}")

    def turn(self, where: str, session: str, turn_id: str, body: Json, time: object) -> NewMemory:
        """Make a turn, which is also known by the id that the hook gives it before it is logged."""
        created_at = read_time(time, self.options.order)
        draft = replace(
            draft_of(body), id=turn_id, session=session, agent=self.agent, created_at=created_at
        )
        if draft.parts:
            return NewMemory(where, draft, (turn_id,))
        words = session, str(draft.role), draft.text
        repeat = self._count(id_by_words(*words, 0))
        return NewMemory(where, draft, (turn_id, id_by_words(*words, repeat)))

    def id_by_time(self, session: str, time: object, *kind: object) -> str:
        """Make an id for an event that has none, from its time and its place among its like."""
        moment = read_time(time, self.options.order)
        place = digest(session, moment and moment.timestamp(), *kind)
        return digest(place, self._count(place))

    def _count(self, key: str) -> int:
        """Count one more sighting of a key in this file, and say which it is, from 1."""
        self._repeats[key] += 1
        return self._repeats[key]

    def finish(self) -> Iterator[FileRecord]:
        for session, title in self.titles.items():
            yield from titled("the title", session, title)


def id_by_words(session: str, role: str, text: str, repeat: int) -> str:
    """Make the id of the `repeat`th turn of a session in which `role` says `text`."""
    return digest("said", session, role, in_form("NFC", text.strip()), repeat)
