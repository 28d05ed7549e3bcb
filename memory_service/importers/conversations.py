"""Turns a conversation's messages into turns, with ids that are the same on every run."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from memory_service.domain.errors import InvalidError
from memory_service.domain.ids import check_id
from memory_service.domain.memory import Draft
from memory_service.domain.messages import parse_message
from memory_service.domain.space import MAX_TITLE_CHARACTERS
from memory_service.domain.times import to_iso
from memory_service.importers.records import (
    BadRecordError,
    FileRecord,
    Json,
    NewMemory,
    Skipped,
    Title,
    digest,
    expect_object,
    object_in,
    spellings,
)
from memory_service.importers.times import DateOrder, read_time, time_in_ids

_MOST_WAITING = 20


@dataclass(frozen=True, slots=True)
class FileMessage:
    """A message as a format reads it. `body` is in any shape that the service takes.

    `id` and `time` are the file's own. `id_body` stands for `body` in its turn's id, and is what
    release 0.1.0 made of a message that it read otherwise. If that release took the whole file for
    another format, `former_ids` are the ids that it gave the message.
    """

    body: Json
    id: object = None
    time: object = None
    id_body: Json | None = None
    former_ids: tuple[str, ...] = ()


class _Waiting(NamedTuple):
    """A turn that gets its id once its session is known."""

    where: str
    message: FileMessage
    draft: Draft
    place: object  # the file's own id for the message, or else its position
    content: Json  # what its id is made from


@dataclass(slots=True, kw_only=True)
class FileConversation:
    """A conversation being read. With no `session`, its turns wait until its opening names one.

    A provider's ids are `unique`. Anyone else's may be "1" in every file, so the ids that are made
    from them also depend on what was said. `openings` is shared by the conversations of a file.
    """

    session: str | None = None
    label: object = None
    unique: bool = False
    started: object = None  # read only if a message has no time of its own
    order: DateOrder | None = None
    openings: Counter[str] = field(default_factory=Counter)
    position: int = 0
    _sessions: Sequence[str] = ()  # the session's name in each spelling
    _time: datetime | None = None
    _time_in_ids: datetime | None = None
    _waiting: list[_Waiting] = field(default_factory=list)

    @classmethod
    def of(cls, provider: str, own_id: object, started: object) -> "FileConversation":
        """Start a conversation that a provider has given an id."""
        session = checked_session(f"{provider}-{own_id}") if own_id else None
        return cls(session=session, unique=bool(own_id), started=started)

    def read(
        self,
        where: str,
        items: Iterable[Any],
        convert: Callable[[Json], FileMessage],
        title: object,
    ) -> Iterator[FileRecord]:
        """Yield all the turns, and then the title."""
        number = 0
        for number, item in enumerate(items, 1):
            yield from self.add(f"{where}, message {number}", item, convert)
        yield from self.flush()
        if not number:
            yield Skipped(where, "a conversation with no messages", routine=True)
        if self._sessions:
            yield from titled(where, self._sessions[0], title)

    def add(
        self, where: str, item: object, convert: Callable[[Json], FileMessage]
    ) -> Iterator[NewMemory | Skipped]:
        """Take one message, and yield the turns that are ready."""
        self.position += 1
        try:
            message = convert(expect_object(item, "the message"))
            draft = draft_of(message.body)
            self._advance_time(message.time)
        except BadRecordError as error:
            yield error.at(where)
            return
        content = message.id_body or message.body
        if self._time_in_ids:
            content = content | {"created_at": to_iso(self._time_in_ids)}
        draft = replace(draft, created_at=self._time)
        self._waiting.append(_Waiting(where, message, draft, message.id or self.position, content))
        if draft.role not in ("system", "developer") or len(self._waiting) >= _MOST_WAITING:
            yield from self.flush()

    def flush(self) -> Iterator[NewMemory]:
        """Give the waiting turns their session and ids, and yield them."""
        waiting, self._waiting = self._waiting, []
        if waiting and not self._sessions:
            self._sessions = spellings(self.session) if self.session else self._name(waiting)
        for turn in waiting:
            said = spellings([turn.place, None if self.unique else turn.content])
            ids = [digest(name, *each) for name, each in zip(self._sessions, said, strict=True)]
            # A provider's message that has changed under its id is reported, unless we changed it.
            is_checked = self.unique and turn.message.id_body is None
            unless = {*(() if is_checked else ids), *turn.message.former_ids}
            draft = replace(turn.draft, id=ids[0], session=self._sessions[0])
            yield NewMemory(turn.where, draft, tuple(sorted(unless)))

    def _advance_time(self, written: object) -> None:
        own = read_time(written, self.order)
        self._time = own or self._time or read_time(self.started, self.order)
        self._time_in_ids = (
            time_in_ids(written, own) or self._time_in_ids or time_in_ids(self.started, self._time)
        )

    def _name(self, opening: list[_Waiting]) -> list[str]:
        """Name the session after its opening, which stays the same as the conversation grows.

        Conversations with equal openings are numbered.
        """
        said = spellings([self.label, [turn.content for turn in opening]])
        names = [f"chat-{digest(*each)}" for each in said]
        self.openings[names[0]] += 1
        number = self.openings[names[0]]
        return names if number == 1 else [f"{name}-{number}" for name in names]


def draft_of(body: Json) -> Draft:
    """Read a message as the service would. It has no session, id or time yet."""
    try:
        draft = parse_message(body, session="")
    except InvalidError as error:
        raise BadRecordError(error.detail.removeprefix("message.").rstrip(".")) from None
    if not (draft.text or any(part.call_id for part in draft.parts)):
        raise BadRecordError("empty", routine=True)
    return replace(draft, metadata=object_in(body, "metadata"), origin="import")


def titled(where: str, session: str, title: object) -> Iterator[Title]:
    if isinstance(title, str) and title.strip():
        yield Title(where, session, title.strip()[:MAX_TITLE_CHARACTERS])


def checked_session(session: str) -> str:
    try:
        return check_id(session, "its session")
    except InvalidError as error:
        raise BadRecordError(error.detail.rstrip(".")) from None


def tool_use(name: object, arguments: object, call_id: str) -> Json:
    """Make a content block for a call, in Anthropic's shape."""
    return {"type": "tool_use", "id": call_id, "name": str(name or "tool"), "input": arguments}


def tool_result(output: object, call_id: str, *, failed: bool = False) -> Json:
    """Make a content block for a result, which is a text or a list of blocks."""
    return {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}


def content_of(blocks: Iterable[Json | str]) -> str | list[Json | str]:
    """Drop the empty texts among some blocks and, if only texts are left, join them."""
    kept = [block for block in blocks if block]
    texts = [block for block in kept if isinstance(block, str)]
    return "\n\n".join(texts) if len(texts) == len(kept) else kept


def file_mention(name: object, text: object = None) -> str:
    """Write an attached file's name, above its text if the export has that."""
    return f"[file: {name or 'pasted'}]\n{text or ''}".rstrip()
