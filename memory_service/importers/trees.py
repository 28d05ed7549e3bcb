"""Finds the branch that was on screen, in a conversation whose edits and retries make a tree."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from memory_service.importers.records import Json, Skipped

# Claude and LibreChat give a first message a parent of this form.
_NO_PARENT = "00000000-0000-"


class Node(NamedTuple):
    """A message in a tree. `time` is as the file writes it, and is only compared."""

    parent: str | None
    message: Json
    time: object = None


class Branch(NamedTuple):
    """The messages from the root to one leaf, and the number of those on other branches."""

    messages: list[Json]
    abandoned: int

    def skipped(self, where: str) -> Iterator[Skipped]:
        return iter([Skipped(where, "on an abandoned branch", routine=True)] * self.abandoned)


def current_branch(nodes: Mapping[str, Node], leaf: object = None) -> Branch:
    """Walk up from `leaf` or, if the file names none, from the latest leaf.

    A node with an empty message only holds the tree together, and is neither kept nor counted.
    """
    rest, path = dict(nodes), []
    key = str(leaf) if str(leaf) in nodes else _latest_leaf(nodes)
    while key in rest:
        path.append(rest.pop(key))  # taking it out also ends a cycle
        key = path[-1].parent
    messages = [node.message for node in reversed(path) if node.message]
    return Branch(messages, sum(bool(node.message) for node in rest.values()))


def linked(
    messages: Sequence[Json], id_field: str, parent_field: str, time_field: str
) -> dict[str, Node]:
    """Make a tree of a list of messages that name their parents.

    A message whose parent is not given, or is not in the list, follows the one before it. So a
    list without links is one branch, and a missing message does not cost those before it.
    """
    known = {str(message.get(id_field)) for message in messages} - {"None"}
    has_links = any(str(message.get(parent_field)) in known for message in messages)
    nodes: dict[str, Node] = {}
    for number, message in enumerate(messages):
        named = message.get(parent_field, "")
        if has_links and (named is None or str(named).startswith(_NO_PARENT)):
            parent = None
        else:
            parent = str(named) if str(named) in known else next(reversed(nodes), None)
        key = str(message.get(id_field) or number)
        nodes.setdefault(key, Node(parent, message, message.get(time_field)))
    return nodes


def _latest_leaf(nodes: Mapping[str, Node]) -> str | None:
    """Choose by time if every leaf has one, and otherwise the last in the file."""
    parents = {node.parent for node in nodes.values()}
    leaves = [key for key in reversed(list(nodes)) if key not in parents]
    times = [nodes[key].time for key in leaves]
    if all(type(time) in (int, float) for time in times):
        return max(leaves, key=lambda key: float(str(nodes[key].time or 0)), default=None)
    if all(isinstance(time, str) for time in times):
        return max(leaves, key=lambda key: str(nodes[key].time))
    return leaves[0]
