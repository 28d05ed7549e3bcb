"""The content blocks that all frameworks have: text, reasoning, documents and other files."""

from collections.abc import Callable, Sequence
from typing import Any

from memory_service.domain.messages.pieces import (
    Json,
    Piece,
    as_text,
    attachment,
    attachments_of,
    first_of,
    invalid,
    prose,
    string,
)

# Reads a block, given its type and its place. It returns None for a type that it does not know.
BlockReader = Callable[[Json, str, str], list[Piece] | None]

_TEXT_FIELD = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_LABELS = {
    **dict.fromkeys(("image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("image-data", "image-url", "image-file-id"), "image"),
    **dict.fromkeys(("input_file", "file-data", "file-url", "file-id", "media"), "file"),
    "input_audio": "audio",
}
# Where a block holds a file's bytes or its address, perhaps one level down.
_SOURCE_FIELDS = (
    *("source", "image_url", "input_audio", "file", "image", "data", "base64", "file_data"),
    *("url", "file_url", "audio_url", "file_id", "fileId"),
)


def read_content(content: object, field: str, readers: Sequence[BlockReader] = ()) -> list[Piece]:
    """Read a string or a list of blocks. `readers` know the blocks of particular frameworks."""
    if content is None or isinstance(content, str):
        return prose(content)
    if not isinstance(content, list):
        raise invalid(field, "a string, a list of parts or null")
    return [
        piece
        for number, block in enumerate(content)
        for piece in read_block(block, f"{field}.{number}", readers)
    ]


def read_block(block: object, field: str, readers: Sequence[BlockReader] = ()) -> list[Piece]:
    """Read one block. Reasoning gives nothing, and an unknown type gives a placeholder."""
    if isinstance(block, str):
        return prose(block)
    if not isinstance(block, dict) or not isinstance(kind := block.get("type"), str):
        raise invalid(field, "an object with a `type`")
    for reader in readers:
        if (pieces := reader(block, kind, field)) is not None:
            return pieces
    if kind in _TEXT_FIELD:
        if (text := string(block, _TEXT_FIELD[kind], field)) is None:
            raise invalid(f"{field}.{_TEXT_FIELD[kind]}", "a string")
        return prose(text)
    if is_reasoning(kind):
        return []
    if kind in ("document", "search_result") and (words := _document(block, field)):
        return words
    if isinstance(block.get("text"), str) and block["text"]:
        return prose(block["text"])
    label = _LABELS.get(kind, kind)
    if label == "file":
        label = media_label(first_of(block, "mediaType", "mimeType", "mime_type"))
    return [attachment(label, _source(block))]


def read_output(output: object, field: str) -> list[Piece]:
    """Read what a tool returned: content blocks if it is those, or else any value as JSON."""
    if isinstance(output, list) and output and all(map(_is_content_block, output)):
        return read_content(output, field)
    return prose(as_text(output))


def read_hosted_output(output: object) -> list[Piece]:
    """Read what a provider's own tool returned, without its encrypted or encoded fields."""
    return prose(as_text(_legible(output)))


def is_reasoning(kind: str) -> bool:
    """Say whether a type of block holds a model's reasoning, which is not part of what it said."""
    return "reasoning" in kind or "thinking" in kind


def media_label(media_type: object) -> str:
    """Name a file's placeholder after its media type."""
    family = str(media_type).partition("/")[0]
    return family if family in ("image", "audio", "video") else "file"


def _document(block: Json, field: str) -> list[Piece]:
    """Read the words of a plain-text document or a search result. A PDF has none to give."""
    source = block.get("source")
    holder = source if isinstance(source, dict) else block
    content = holder.get("data" if holder.get("type") == "text" else "content")
    pieces = read_content(content, f"{field}.source")
    text = "\n".join(piece.text for piece in pieces)
    return [Piece("text", text, attachments=attachments_of(pieces))] if text else []


def _source(block: Json) -> object:
    """Find a file's bytes or address, apart from options, such as `detail`, that clients vary."""
    source = first_of(block, *_SOURCE_FIELDS)
    if isinstance(source, dict):
        return _source(source)
    return block if source is None else source


def _is_content_block(value: object) -> bool:
    if not isinstance(value, dict) or not isinstance(kind := value.get("type"), str):
        return False
    if kind in _TEXT_FIELD:
        return isinstance(value.get(_TEXT_FIELD[kind]), str)
    is_file = kind in _LABELS or kind in ("image", "audio", "video", "file", "document")
    return is_file and first_of(value, *_SOURCE_FIELDS) is not None


def _legible(value: Any) -> Any:
    if isinstance(value, list):
        return [_legible(item) for item in value]
    if isinstance(value, str) and value.startswith("data:") and ";base64," in value[:200]:
        return f"[{media_label(value[5:200])}]"
    if not isinstance(value, dict):
        return value
    if value.get("type") == "base64":
        return f"[{media_label(first_of(value, 'media_type', 'mediaType'))}]"
    return {
        name: _legible(item)
        for name, item in value.items()
        if item is not None and not name.startswith("encrypted")
    }
