"""Lists of messages: OpenAI's, Anthropic's, Gemini's, LangChain's, ShareGPT's or home-made ones.

A record is a whole conversation, or one message of the conversation that it names.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from memory_service.importers.conversations import FileConversation, checked_session
from memory_service.importers.message_fields import (
    TIME_FIELDS,
    has_speaker,
    is_langchain,
    is_message,
    read_message,
)
from memory_service.importers.readers import JsonReader, Options
from memory_service.importers.records import (
    AmbiguousError,
    BadRecordError,
    FileRecord,
    Json,
    NewMemory,
    digest,
    first_of,
    in_form,
)
from memory_service.importers.sources import Source
from memory_service.importers.speakers import Speakers
from memory_service.importers.times import DateOrder

_LIST_FIELDS = ("messages", "conversations", "conversation", "turns", "contents")


class Chats(JsonReader):
    name = "chat messages"
    last_resort = True

    def __init__(self, source: Source, options: Options) -> None:
        super().__init__(source, options)
        self._speakers = Speakers(source.name, options)
        self._convert = partial(read_message, self._speakers.role_of)
        self._openings: Counter[str] = Counter()
        self._ungrouped: dict[str, FileConversation] = {}
        self._typed: Counter[str] = Counter()

    @classmethod
    def recognises(cls, record: Json) -> bool:
        return items_of(record) is not None or is_message(record)

    def describe(self, record: Json) -> str:
        match items_of(record) or [record]:
            case [dict(first), *_] if is_langchain(first):
                return "LangChain messages"
            case [{"from": _, "value": _}, *_]:
                return "ShareGPT conversations"
        return self.name

    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        if (items := items_of(record)) is None:
            yield from self._read_message(where, record)
            return
        conversation = _conversation(record, self.options.order, self._openings)
        if system := record.get("system"):
            body = {"role": "system", "content": system}
            yield from conversation.add(f"{where}, system", body, self._convert)
        yield from conversation.read(where, items, self._convert, record.get("title"))

    def finish(self) -> Iterator[FileRecord]:
        for conversation in self._ungrouped.values():
            yield from conversation.flush()
        yield from self._speakers.notices()

    def _read_message(self, where: str, record: Json) -> Iterator[FileRecord]:
        session, label = _session(record), first_of(record, "conversation_id", "thread_id")
        key = digest(in_form("NFC", [session, label]))
        if key not in self._ungrouped:
            self._ungrouped[key] = FileConversation(
                session=session, label=label, order=self.options.order, openings=self._openings
            )
        conversation = self._ungrouped[key]
        if has_speaker(record) or is_langchain(record):
            yield from conversation.add(where, record, self._convert)
            return
        # Release 0.1.0 passed over a Responses item, so it must not move the others' positions.
        self._typed[key] += 1
        place = f"typed {self._typed[key]}"
        yield from conversation.add(
            where, record, lambda item: replace(self._convert(item), id=place)
        )
        conversation.position -= 1


def items_of(record: Json) -> list[Any] | None:
    """Return the list of messages, or of conversations, that a record holds."""
    return next((record[name] for name in _LIST_FIELDS if isinstance(record.get(name), list)), None)


def ids_as_plain_chat(
    record: Json, id_field: str, order: DateOrder | None
) -> dict[str, tuple[str, ...]]:
    """Map the own id of each message to those that it gets when it is read as a plain list.

    Release 0.1.0 read LibreChat's and Open WebUI's chats in that way.
    """
    items, ids = items_of(record) or [], {}
    with suppress(BadRecordError, AmbiguousError):
        conversation = _conversation(record, order, Counter())
        convert = partial(read_message, lambda speaker, fields: "user")
        for item in items:
            own_id = str(item.get(id_field)) if isinstance(item, dict) else ""
            for turn in conversation.add(own_id, item, convert):
                if isinstance(turn, NewMemory):
                    ids[turn.where] = turn.unless
    return ids


def _conversation(
    record: Json, order: DateOrder | None, openings: Counter[str]
) -> FileConversation:
    return FileConversation(
        session=_session(record),
        label=first_of(record, "id", "conversation_id"),
        started=first_of(record, *TIME_FIELDS),
        order=order,
        openings=openings,
    )


def _session(record: Json) -> str | None:
    session = first_of(record, "session", "session_id")
    return None if session is None else checked_session(str(session))
