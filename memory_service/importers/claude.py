"""Reads Claude's export. Times can tie, so messages keep the order that the file gives them."""

from typing import Any

from memory_service.importers.records import Json, expect_list, expect_object


def message(fields: Json) -> Json:
    """Convert one of Claude's messages to the fields that `message_body` reads."""
    blocks = [expect_object(block, "a content block") for block in _listed(fields, "content")]
    # Where there are blocks, `text` repeats them with the reasoning and notices mixed in.
    pieces = [block.get("text") for block in blocks if block.get("type") == "text"]
    pieces = pieces if blocks else [fields.get("text")]
    pieces += (_artifact(block) for block in blocks if block.get("type") == "tool_use")
    pieces += map(_file, _listed(fields, "attachments") + _listed(fields, "files"))
    return {
        "id": fields.get("uuid"),
        "role": fields.get("sender"),
        "content": "\n\n".join(str(piece) for piece in pieces if piece),
        "created_at": fields.get("created_at"),
    }


def _listed(fields: Json, name: str) -> list[Any]:
    return expect_list(fields.get(name) or [], name)


def _artifact(call: Json) -> object:
    """Return the document that Claude wrote beside the chat, which is a tool call's input."""
    written = call.get("input")
    return written.get("content") if isinstance(written, dict) else None


def _file(entry: object) -> str:
    file = expect_object(entry, "an attachment")
    name, text = file.get("file_name") or "pasted", file.get("extracted_content") or ""
    return f"[file: {name}]\n{text}".rstrip()
