"""Turns conversations of any known layout into turns with ids that are the same on every run."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from memory_service.domain.errors import InvalidError
from memory_service.domain.ids import check_id
from memory_service.domain.times import to_iso, to_iso_with_offset
from memory_service.importers import chatgpt, claude
from memory_service.importers.message_fields import TIME_FIELDS, is_message, message_body
from memory_service.importers.records import (
    BadRecordError,
    Json,
    Skipped,
    TurnRecord,
    digest,
    expect_list,
    expect_object,
    first_of,
)
from memory_service.importers.times import DateOrder, read_time

UNKNOWN_RECORD = "neither a conversation nor a message"

_LIST_FIELDS = ("messages", "conversations", "conversation", "turns")
_MOST_WAITING = 20


class _PendingMessage(NamedTuple):
    """A message that has been read, and gets its id once its session is known."""

    where: str
    place: object  # the file's own id for the message, or else its position
    body: Json
    time: datetime | None


@dataclass(slots=True, kw_only=True)
class _Conversation:
    """A conversation being read. With no `session`, its turns wait until its opening names one.

    A provider's ids are `unique`. Anyone else's may be "1" in every file, so the ids that are made
    from them also depend on what was said.
    """

    session: str | None = None
    label: object = None
    unique: bool = False
    started: object = None  # read only if a message has no time of its own
    time: datetime | None = None
    position: int = 0
    waiting: list[_PendingMessage] = field(default_factory=list)


class ChatReader:
    """Reads the top-level records of one file in order; `finish` gives what is left."""

    def __init__(self, order: DateOrder | None) -> None:
        self._order = order
        self._openings: Counter[str] = Counter()
        self._ungrouped: dict[str, _Conversation] = {}

    def read(self, where: str, record: Any) -> Iterator[TurnRecord | Skipped]:
        try:
            yield from self._record(where, record)
        except BadRecordError as error:
            yield error.at(where)
        except RecursionError:
            yield Skipped(where, "nested too deeply")

    def finish(self) -> Iterator[TurnRecord]:
        for thread in self._ungrouped.values():
            yield from self._flush(thread)

    def _record(self, where: str, record: Any) -> Iterator[TurnRecord | Skipped]:
        record = {"messages": record} if isinstance(record, list) else record
        if not isinstance(record, dict):
            raise BadRecordError(UNKNOWN_RECORD)
        if "mapping" in record:
            thread = self._provider_thread("chatgpt", record)
            yield from self._conversation(where, thread, chatgpt.messages(record), chatgpt.message)
        elif "chat_messages" in record:
            messages = expect_list(record["chat_messages"], "chat_messages")
            thread = self._provider_thread("claude", record)
            yield from self._conversation(where, thread, messages, claude.message)
        elif (items := _items(record)) is not None:
            yield from self._listed(where, record, items)
        elif is_message(record):
            names = _session(record), first_of(record, "conversation_id", "thread_id")
            thread = _Conversation(session=names[0], label=names[1])
            yield from self._message(
                where, self._ungrouped.setdefault(digest(names), thread), record
            )
        else:
            raise BadRecordError(UNKNOWN_RECORD)

    def _listed(self, where: str, record: Json, items: list[Any]) -> Iterator[TurnRecord | Skipped]:
        if any(map(_is_conversation, items)):  # {"conversations": [...]} around a whole export
            for number, item in enumerate(items, 1):
                yield from self.read(f"{where}, conversation {number}", item)
            return
        label = first_of(record, "id", "conversation_id")
        thread = _Conversation(
            session=_session(record), label=label, started=first_of(record, *TIME_FIELDS)
        )
        if system := record.get("system"):
            body = {"role": "system", "content": system}
            yield from self._message(f"{where}, system", thread, body)
        yield from self._conversation(where, thread, items, dict)

    def _provider_thread(self, provider: str, record: Json) -> _Conversation:
        own_id = first_of(record, "conversation_id", "id", "uuid")
        session = _checked(f"{provider}-{own_id}") if own_id else None
        return _Conversation(
            session=session, unique=bool(own_id), started=first_of(record, *TIME_FIELDS)
        )

    def _conversation(
        self,
        where: str,
        thread: _Conversation,
        messages: Iterable[Any],
        adapt: Callable[[Json], Json],
    ) -> Iterator[TurnRecord | Skipped]:
        number = 0
        for number, message in enumerate(messages, 1):
            yield from self._message(f"{where}, message {number}", thread, message, adapt)
        yield from self._flush(thread)
        if not number:
            yield Skipped(where, "a conversation with no messages", routine=True)

    def _message(
        self, where: str, thread: _Conversation, message: Any, adapt: Callable[[Json], Json] = dict
    ) -> Iterator[TurnRecord | Skipped]:
        thread.position += 1
        try:
            said = adapt(expect_object(message, "the message"))
            body = message_body(said)
            own_time = read_time(first_of(said, *TIME_FIELDS), self._order)
            thread.time = own_time or thread.time or read_time(thread.started, self._order)
        except BadRecordError as error:
            yield error.at(where)
            return
        thread.waiting.append(
            _PendingMessage(where, said.get("id") or thread.position, body, thread.time)
        )
        if body["role"] not in ("system", "developer") or len(thread.waiting) >= _MOST_WAITING:
            yield from self._flush(thread)

    def _flush(self, thread: _Conversation) -> Iterator[TurnRecord]:
        """Give the waiting messages their session and ids, and yield them as turns."""
        waiting, thread.waiting = thread.waiting, []
        bodies = [s.body | {"created_at": to_iso(s.time)} if s.time else s.body for s in waiting]
        for said, body in zip(waiting, bodies, strict=True):
            thread.session = thread.session or self._name(thread.label, bodies)
            turn_id = digest(thread.session, said.place, None if thread.unique else body)
            # Ids are made from the time in UTC, as they always were, but the offset is sent too.
            local = {"created_at": to_iso_with_offset(said.time)} if said.time else {}
            yield TurnRecord(
                where=said.where,
                session=thread.session,
                body=body | local | {"id": turn_id},
                time=said.time,
            )

    def _name(self, label: object, opening: list[Json]) -> str:
        """Name a session after its opening, which stays the same as the conversation grows.

        Conversations with equal openings are numbered.
        """
        name = f"chat-{digest(label, opening)}"
        self._openings[name] += 1
        return name if self._openings[name] == 1 else f"{name}-{self._openings[name]}"


def _items(record: Json) -> list[Any] | None:
    return next((record[name] for name in _LIST_FIELDS if isinstance(record.get(name), list)), None)


def _is_conversation(item: object) -> bool:
    if not isinstance(item, dict) or is_message(item):
        return False
    return "mapping" in item or "chat_messages" in item or _items(item) is not None


def _session(record: Json) -> str | None:
    session = first_of(record, "session", "session_id")
    return None if session is None else _checked(str(session))


def _checked(session: str) -> str:
    try:
        return check_id(session, "its session")
    except InvalidError as error:
        raise BadRecordError(error.detail.rstrip(".")) from None
