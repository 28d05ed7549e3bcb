"""ChatGPT's export, where a conversation is a tree with one branch on screen."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from memory_service.importers.conversations import FileConversation, FileMessage, tool_use
from memory_service.importers.readers import JsonReader
from memory_service.importers.records import (
    BadRecordError,
    FileRecord,
    Json,
    expect_list,
    expect_object,
    first_of,
    object_in,
)
from memory_service.importers.times import unix_time
from memory_service.importers.trees import Node, current_branch

_REASONING = ("thoughts", "reasoning_recap")
# A widget is its kind and its arguments between characters for private use, such as
# U+E200 cite U+E202 turn0search1 U+E201. The other forms of a citation are older.
_MARK = re.compile(
    r"( ?)\ue200([^\ue200\ue201]*+)\ue201|[\ue200-\ue206]"
    r"| ?【[^【】†\n]{1,40}†[^【】\n]{0,300}】"
    r"| ?(?:&#8203;)?:contentReference\[oaicite:\d+\]\{index=\d+\}"
)


class ChatGpt(JsonReader):
    name = "ChatGPT conversations"

    @classmethod
    def recognises(cls, record: Json) -> bool:
        return "mapping" in record

    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        mapping = expect_object(record["mapping"], "mapping")
        nodes = {key: _node(key, expect_object(node, "a node")) for key, node in mapping.items()}
        branch = current_branch(nodes, record.get("current_node"))
        own_id = first_of(record, "conversation_id", "id", "uuid")
        started = unix_time(first_of(record, "created_at", "create_time"))
        yield from FileConversation.of("chatgpt", own_id, started).read(
            where, _with_calls(branch.messages), _message, record.get("title")
        )
        yield from branch.skipped(where)


def _node(key: str, node: Json) -> Node:
    message = node.get("message")
    time = message.get("create_time") if isinstance(message, dict) else None
    return Node(str(node.get("parent")), {"id": key, "message": message} if message else {}, time)


def _with_calls(nodes: list[Json]) -> Iterator[Json]:
    """Give each node the id of the latest call, which is what a tool's message answers."""
    call_id = None
    for node in nodes:
        with suppress(BadRecordError):  # which is reported when the message is read
            call_id = node["id"] if _tool_called(node) else call_id
        yield node | {"call_id": call_id}


def _tool_called(node: Json) -> str | None:
    """Name the tool to which an assistant's message is addressed, if it is not for the user."""
    fields = expect_object(node["message"], "the message")
    if object_in(fields, "author").get("role") != "assistant":
        return None
    if (recipient := fields.get("recipient") or "all") != "all":
        return str(recipient)
    content = object_in(fields, "content")
    return "tool" if content.get("content_type") == "code" and _as_object(_text(content)) else None


def _message(node: Json) -> FileMessage:
    fields, tool = node["message"], _tool_called(node)
    author, content = expect_object(fields.get("author"), "author"), object_in(fields, "content")
    if object_in(fields, "metadata").get("is_visually_hidden_from_conversation"):
        raise BadRecordError("hidden from the conversation", routine=True)
    if content.get("content_type") in _REASONING or (
        fields.get("channel") == "analysis" and author.get("role") == "assistant" and not tool
    ):
        raise BadRecordError("the model's reasoning", routine=True)
    if not (text := _text(content)):
        raise BadRecordError("empty", routine=True)

    written = {"role": author.get("role"), "content": text}
    written |= {"name": author["name"]} if author.get("name") else {}
    body = dict(written)
    if tool:
        body["content"] = [tool_use(tool, _as_object(text) or {"input": text}, node["id"])]
    elif body["role"] == "tool":
        body["tool_call_id"] = node["call_id"]
    elif body["role"] == "assistant":
        body["content"] = _MARK.sub(_words_of_mark, text)
    time = unix_time(fields.get("create_time"))
    return FileMessage(body, node["id"], time, id_body=None if body == written else written)


def _text(content: Json) -> str:
    parts = content.get("parts") or [first_of(content, "text", "result", "content")]
    return "\n".join(_part(part) for part in expect_list(parts, "parts") if part)


def _part(part: object) -> str:
    if not isinstance(part, dict):
        return str(part)
    kind = str(part.get("content_type"))
    medium = next((name for name in ("image", "audio", "video") if name in kind), "file")
    return str(part.get("text") or f"[{medium}]")


def _words_of_mark(mark: re.Match[str]) -> str:
    """Give the words that a mark stands for in its sentence. A citation has none."""
    kind, _, arguments = (mark[2] or "").partition("\ue202")
    words = arguments.partition("\ue202")[0]
    if kind.endswith("entity"):  # ["city", "Porto", "a city in Portugal"]
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            words = str(json.loads(words)[1])
    elif kind not in ("url", "link", "link_title"):
        return ""
    return mark[1] + words


def _as_object(text: str) -> Json | None:
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return None
