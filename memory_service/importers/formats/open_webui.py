"""Open WebUI's chats: one alone, or a list in which each is under `chat`."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from html import unescape

from memory_service.domain.messages.pieces import as_text
from memory_service.importers.conversations import (
    FileConversation,
    FileMessage,
    content_of,
    file_mention,
    tool_result,
    tool_use,
)
from memory_service.importers.formats.chats import ids_as_plain_chat
from memory_service.importers.readers import MultiUserReader
from memory_service.importers.records import (
    FileRecord,
    Json,
    digest,
    expect_object,
    first_of,
    in_form,
    object_in,
    objects_in,
)
from memory_service.importers.times import unix_time
from memory_service.importers.trees import Node, current_branch, linked

# An answer's reasoning and tool calls are kept in its text, as HTML that folds them away.
_DETAILS = re.compile(
    r'<details type="(reasoning|tool_calls|code_interpreter)"([^<>]*+)>\s*+'
    r"(?:<summary>[^<]*+</summary>)?((?:[^<]++|<(?!/?details))*+)</details>"
)
_ATTRIBUTE = re.compile(r'\s(\w+)="([^"]*)"')


class OpenWebUi(MultiUserReader):
    name = "Open WebUI chats"

    @classmethod
    def recognises(cls, record: Json) -> bool:
        match record:
            case {"history": {"messages": dict()}} | {"chat": {"history": {"messages": dict()}}}:
                return True
            case {"chat": {"messages": list()}}:
                return True
        return False

    def convert(self, where: str, record: Json) -> Iterator[FileRecord]:
        chat = object_in(record, "chat") or record
        history = object_in(chat, "history")
        nodes = {
            key: _node(key, expect_object(message, "a message"))
            for key, message in object_in(history, "messages").items()
        } or linked(objects_in(chat, "messages"), "id", "parentId", "timestamp")
        branch = current_branch(nodes, history.get("currentId"))

        own_id = record.get("id") or chat.get("id") or _id_by_opening(nodes)
        started = unix_time(record.get("created_at") or chat.get("timestamp"))
        convert = partial(_message, ids_as_plain_chat(record, "id", self.options.order))
        conversation = FileConversation.of("open-webui", own_id, started)
        title = record.get("title") or chat.get("title")
        yield from conversation.read(where, branch.messages, convert, title)
        yield from branch.skipped(where)


def _id_by_opening(nodes: dict[str, Node]) -> str:
    """Name a chat that was saved with no id after its earliest opening, which no edit removes."""
    openings = [
        (str(unix_time(node.time)), key, str(node.message.get("content")))
        for key, node in nodes.items()
        if node.parent not in nodes
    ]
    return digest(in_form("NFC", min(openings, default=None)))


def _node(key: str, message: Json) -> Node:
    return Node(str(message.get("parentId")), message | {"id": key}, message.get("timestamp"))


def _message(former_ids: dict[str, tuple[str, ...]], fields: Json) -> FileMessage:
    content = fields.get("content") or ""
    blocks = content if isinstance(content, list) else [str(content)]
    if fields.get("role") == "assistant" and isinstance(content, str):
        blocks = list(_read_output(objects_in(fields, "output"))) or list(_read_details(content))
    files = [
        "[image]" if file.get("type") == "image" else file_mention(file.get("name"))
        for file in objects_in(fields, "files")
    ]
    body = {"role": fields.get("role"), "content": content_of([*blocks, *files])}
    own_id, time = fields.get("id"), unix_time(fields.get("timestamp"))
    return FileMessage(body, own_id, time, former_ids=former_ids.get(str(own_id), ()))


def _read_output(items: list[Json]) -> Iterator[Json | str]:
    """Read the items of OpenAI's Responses API, in which newer releases keep an answer."""
    for item in items:
        call_id = str(first_of(item, "call_id", "id"))
        if item.get("type") == "message":
            yield from (str(part.get("text") or "") for part in objects_in(item, "content"))
        elif item.get("type") == "function_call":
            yield tool_use(item.get("name"), item.get("arguments"), call_id)
        elif item.get("type") == "function_call_output":
            yield tool_result(item.get("output"), call_id)


def _read_details(content: str) -> Iterator[Json | str]:
    read = 0
    for number, details in enumerate(_DETAILS.finditer(content)):
        yield content[read : details.start()].strip()
        read, kind, inside = details.end(), details[1], details[3].strip()
        given = dict(_ATTRIBUTE.findall(details[2]))
        call_id = given.get("id") or f"call_{number}"
        if kind == "tool_calls":
            arguments = _decoded(given.get("arguments", "{}"))
            yield tool_use(unescape(given.get("name", "")), arguments, call_id)
            yield tool_result(_decoded(given.get("result", inside)), call_id)
        elif kind == "code_interpreter":
            yield tool_use(kind, {"code": inside}, call_id)
            yield tool_result(_decoded(given.get("output", "")), call_id)
    yield content[read:].strip() if read else content


def _decoded(escaped: str) -> str:
    """Read a value that was written as JSON, and then escaped for HTML."""
    with suppress(ValueError, RecursionError):
        return as_text(json.loads(unescape(escaped)))
    return unescape(escaped)
