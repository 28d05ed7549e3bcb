"""The conversations of Claude's export."""

import re
from collections.abc import Iterator
from contextlib import suppress

from memory_service.domain.messages.content import is_reasoning
from memory_service.importers.conversations import (
    FileConversation,
    FileMessage,
    content_of,
    file_mention,
    tool_result,
    tool_use,
)
from memory_service.importers.readers import JsonReader
from memory_service.importers.records import (
    BadRecordError,
    FileRecord,
    Json,
    Notice,
    Skipped,
    expect_list,
    first_of,
    object_in,
    objects_in,
)
from memory_service.importers.times import read_time
from memory_service.importers.trees import current_branch, linked

_ROLES = {"human": "user", "user": "user", "assistant": "assistant", "system": "system"}
# What these tools are given is a document that Claude wrote for the user, beside the chat.
_DOCUMENT_TOOLS = ("artifacts", "create_file")
_THINKING = re.compile(r"<antThinking>[^<]*+(?:<(?!/?antThinking>)[^<]*+)*+</antThinking>\s*")


class Claude(JsonReader):
    name = "Claude conversations"
    _accounts: frozenset[str] = frozenset()

    @classmethod
    def recognises(cls, record: Json) -> bool:
        return "chat_messages" in record

    def read(self, where: str, record: Json) -> Iterator[FileRecord]:
        account = str(object_in(record, "account").get("uuid") or "")
        if account and self.options.users and account not in self.options.users:
            yield Skipped(where, "another user's", routine=True)
            return
        if account and account not in self._accounts:
            if len(self._accounts) == 1 and not self.options.users:
                yield Notice(
                    self.source.name,
                    f"{self.source.name} holds several people's conversations. To import only "
                    "one person's, give the uuid of their account with --user.",
                )
            self._accounts |= {account}

        expect_list(record["chat_messages"], "chat_messages")
        messages = _by_time(objects_in(record, "chat_messages"))
        nodes = linked(messages, "uuid", "parent_message_uuid", "created_at")
        branch = current_branch(nodes, record.get("current_leaf_message_uuid"))
        own_id = first_of(record, "conversation_id", "id", "uuid")
        conversation = FileConversation.of("claude", own_id, record.get("created_at"))
        conversation.order = self.options.order
        yield from conversation.read(where, branch.messages, _message, record.get("name"))
        yield from branch.skipped(where)


def _by_time(messages: list[Json]) -> list[Json]:
    """Sort the messages if all have a time. A question and its answer often tie, and stay put."""
    with suppress(BadRecordError):
        times = [read_time(message.get("created_at"), "dmy") for message in messages]
        if all(times):
            return [messages[n] for _, n in sorted(zip(times, range(len(times)), strict=True))]
    return messages


def _message(fields: Json) -> FileMessage:
    if (role := _ROLES.get(str(fields.get("sender")).lower())) is None:
        raise BadRecordError("its sender is neither human nor assistant")
    # Where there are blocks, `text` repeats them with the reasoning and notices mixed in.
    blocks = objects_in(fields, "content") or [{"type": "text", "text": fields.get("text")}]
    attached = objects_in(fields, "attachments") + objects_in(fields, "files")
    files = [file_mention(f.get("file_name"), f.get("extracted_content")) for f in attached]
    body = {"role": role, "content": content_of([*_read_blocks(blocks, role), *files])}

    texts = [str(block.get("text") or "") for block in blocks if block.get("type") == "text"]
    plain = {"role": role, "content": content_of([*texts, *files])}
    former = None if body == plain else plain
    return FileMessage(body, fields.get("uuid"), fields.get("created_at"), id_body=former)


def _read_blocks(blocks: list[Json], role: str) -> Iterator[Json | str]:
    """Yield the words, calls and results. Most results have no id, and answer the latest call."""
    call_id = ""
    for number, block in enumerate(blocks):
        kind, is_document = block.get("type"), block.get("name") in _DOCUMENT_TOOLS
        if kind == "tool_use" and is_document:
            given = object_in(block, "input")
            text = str(first_of(given, "content", "file_text", "new_str") or "")
            yield file_mention(given["path"], text) if given.get("path") else text
        elif kind == "tool_use":
            call_id = str(block.get("id") or f"call_{number}")
            yield tool_use(block.get("name"), block.get("input"), call_id)
        elif kind == "tool_result" and not is_document:
            answered = str(block.get("tool_use_id") or call_id)
            yield tool_result(_output(block), answered, failed=block.get("is_error") is True)
        elif not is_reasoning(str(kind)):  # a text, a voice note, or a newer kind with words
            text = str(block.get("text") or "")
            yield _THINKING.sub("", text) if role == "assistant" else text


def _output(result: Json) -> str:
    """Join a result's texts. A page that a search found also has a title and an address."""
    if isinstance(result.get("content"), str):
        return str(result["content"])
    fields = ("title", "url", "text", "file_path")
    items = objects_in(result, "content")
    return "\n".join(str(item[name]) for item in items for name in fields if item.get(name))
