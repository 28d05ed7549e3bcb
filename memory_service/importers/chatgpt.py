"""Reads ChatGPT's export, where a conversation is a tree with one branch on screen."""

from collections.abc import Iterator

from memory_service.importers.records import (
    BadRecordError,
    Json,
    expect_list,
    expect_object,
    first_of,
)

_REASONING = ("thoughts", "reasoning_recap")


def messages(conversation: Json) -> Iterator[Json]:
    """Yield the current branch, oldest first, then a marker for each abandoned message."""
    nodes = {
        key: expect_object(node, "a node")
        for key, node in expect_object(conversation["mapping"], "mapping").items()
    }
    current = str(conversation.get("current_node"))
    key = current if current in nodes else _last_leaf(nodes)
    branch = []
    while key in nodes:
        branch.append((key, nodes.pop(key)))  # taking it out also ends a cycle
        key = str(branch[-1][1].get("parent"))
    for key, node in reversed(branch):
        if node.get("message") is not None:
            yield {"id": key, "message": node["message"]}
    yield from ({"abandoned": True} for node in nodes.values() if node.get("message"))


def message(node: Json) -> Json:
    """Convert one item from `messages` to the fields that `message_body` reads."""
    if "abandoned" in node:
        raise BadRecordError("on an abandoned branch", routine=True)
    fields = expect_object(node["message"], "the message")
    author = expect_object(fields.get("author"), "author")
    content = expect_object(fields.get("content") or {}, "content")
    metadata = expect_object(fields.get("metadata") or {}, "metadata")
    if metadata.get("is_visually_hidden_from_conversation"):
        raise BadRecordError("hidden from the conversation", routine=True)
    if content.get("content_type") in _REASONING:
        raise BadRecordError("the model's reasoning", routine=True)
    return {
        "id": node["id"],
        "role": author.get("role"),
        "name": author.get("name"),
        "content": _text(content),
        "created_at": fields.get("create_time"),
    }


def _last_leaf(nodes: dict[str, Json]) -> str:
    parents = {str(node.get("parent")) for node in nodes.values()}
    return next((key for key in reversed(nodes) if key not in parents), "")


def _text(content: Json) -> str:
    parts = content.get("parts") or [first_of(content, "text", "result", "content")]
    return "\n".join(_part(part) for part in expect_list(parts, "parts") if part)


def _part(part: object) -> str:
    if not isinstance(part, dict):
        return str(part)
    kind = str(part.get("content_type"))
    medium = next((name for name in ("image", "audio", "video") if name in kind), "file")
    return str(part.get("text") or f"[{medium}]")
