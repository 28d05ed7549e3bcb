"""Claude's export. Times can tie, so the file's order of messages is the one that counts."""

from typing import Any

from memory_service.importers.records import Json, expect_list, expect_object


def message(said: Json) -> Json:
    blocks = [expect_object(block, "a content block") for block in _listed(said, "content")]
    # Where there are blocks, `text` repeats them with the reasoning and notices mixed in.
    pieces = [block.get("text") for block in blocks if block.get("type") == "text"]
    pieces = pieces if blocks else [said.get("text")]
    pieces += (_artifact(block) for block in blocks if block.get("type") == "tool_use")
    pieces += map(_file, _listed(said, "attachments") + _listed(said, "files"))
    return {
        "id": said.get("uuid"),
        "role": said.get("sender"),
        "content": "\n\n".join(str(piece) for piece in pieces if piece),
        "created_at": said.get("created_at"),
    }


def _listed(said: Json, name: str) -> list[Any]:
    return expect_list(said.get(name) or [], name)


def _artifact(call: Json) -> object:
    """A document that Claude wrote beside the chat is the input of a tool call."""
    written = call.get("input")
    return written.get("content") if isinstance(written, dict) else None


def _file(entry: object) -> str:
    file = expect_object(entry, "an attachment")
    name, text = file.get("file_name") or "pasted", file.get("extracted_content") or ""
    return f"[file: {name}]\n{text}".rstrip()
