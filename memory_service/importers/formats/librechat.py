"""A conversation that LibreChat exported as JSON, as a list of messages or as nested children."""

import re
from collections.abc import Iterator
from functools import partial

from memory_service.importers.conversations import (
    FileConversation,
    FileMessage,
    content_of,
    file_mention,
    tool_result,
    tool_use,
)
from memory_service.importers.formats.chats import ids_as_plain_chat
from memory_service.importers.readers import JsonReader
from memory_service.importers.records import (
    BadRecordError,
    FileRecord,
    Json,
    first_of,
    object_in,
    objects_in,
)
from memory_service.importers.trees import current_branch, linked

_THINKING = re.compile(r"\A\s*:::thinking\n.*?\n:::\s*", re.DOTALL)
# A citation's marks are characters for private use, which models also write as escapes.
_CITATION = re.compile(r" ?(?:[\ue200-\ue206]|\\ue20[0-6])(?:turn\d+[a-z]+\d+)?")


class LibreChat(JsonReader):
    name = "LibreChat conversations"

    @classmethod
    def recognises(cls, record: Json) -> bool:
        match record:
            case {"messagesTree": list()} | {"messages": [{"messageId": _, "sender": _}, *_]}:
                return "conversationId" in record
        return False

    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        messages = _flattened(objects_in(record, "messagesTree") or objects_in(record, "messages"))
        branch = current_branch(linked(messages, "messageId", "parentMessageId", "createdAt"))
        started = next(filter(None, (message.get("createdAt") for message in messages)), None)
        conversation = FileConversation.of("librechat", record["conversationId"], started)
        conversation.order = self.options.order
        convert = partial(_message, ids_as_plain_chat(record, "messageId", self.options.order))
        yield from conversation.read(where, branch.messages, convert, record.get("title"))
        yield from branch.skipped(where)


def _flattened(roots: list[Json]) -> list[Json]:
    """List each message before its children."""
    messages, stack = [], roots[::-1]
    while stack:
        messages.append(message := stack.pop())
        link = {"parentMessageId": message.get("messageId")}
        stack += [child | link for child in reversed(objects_in(message, "children"))]
    return messages


def _message(former_ids: dict[str, tuple[str, ...]], fields: Json) -> FileMessage:
    if fields.get("error") is True:
        raise BadRecordError("an error message", routine=True)
    # `sender` is any name that the user gave the model.
    by_user = fields.get("isCreatedByUser", str(fields.get("sender")).lower() == "user") is True
    parts = objects_in(fields, "content") or [{"type": "text", "text": fields.get("text")}]
    blocks = [block for n, part in enumerate(parts) for block in _read_part(part, n, by_user)]
    files = [file_mention(file.get("filename")) for file in objects_in(fields, "files")]
    body = {"role": "user" if by_user else "assistant", "content": content_of([*blocks, *files])}
    own_id = fields.get("messageId")
    return FileMessage(body, own_id, fields.get("createdAt"), None, former_ids.get(str(own_id), ()))


def _read_part(part: Json, number: int, by_user: bool) -> Iterator[Json | str]:
    if part.get("type") == "text":
        text = part.get("text")
        text = str((text.get("value") if isinstance(text, dict) else text) or "")
        yield text if by_user else _CITATION.sub("", _THINKING.sub("", text))
    elif part.get("type") == "tool_call":
        call = object_in(part, "tool_call")
        call |= object_in(call, "function")  # as OpenAI's Assistants wrote it
        call_id = str(call.get("id") or f"call_{number}")
        yield tool_use(first_of(call, "name", "type"), first_of(call, "args", "arguments"), call_id)
        if call.get("output") is not None:
            yield tool_result(str(call["output"]), call_id)
    elif part.get("type") in ("image_file", "image_url"):
        yield "[image]"
