"""The client's methods for the scratchpad's named blocks."""

from collections.abc import Callable
from typing import TypeVar

from memory_client.arguments import (
    SpacePaths,
    ignore_body,
    json_body,
    segment,
    without_none,
)
from memory_client.calls import Call
from memory_client.decorators import listing, operation
from memory_client.results import Block, Json

T = TypeVar("T")


class ScratchpadCalls(SpacePaths):
    """Reads and changes blocks.

    `session` scopes a block to one session. With `if_match`, a stale write raises.
    """

    @listing
    def blocks(self, *, session: str | None = None) -> Call[Block]:
        return Call("GET", self._path("scratchpad"), Block._read, without_none(session=session))

    @operation
    def block(self, name: str, *, session: str | None = None) -> Call[Block]:
        return self._on_block("GET", name, session, Block._read)

    @operation
    def set_block(
        self, name: str, text: str, *, session: str | None = None, if_match: str | None = None
    ) -> Call[Block]:
        return self._on_block("PUT", name, session, Block._read, if_match, json_body(text=text))

    @operation
    def append_to_block(
        self, name: str, text: str, *, session: str | None = None, if_match: str | None = None
    ) -> Call[Block]:
        return self._on_block("PATCH", name, session, Block._read, if_match, json_body(append=text))

    @operation
    def replace_in_block(
        self,
        name: str,
        old: str,
        new: str,
        *,
        session: str | None = None,
        if_match: str | None = None,
    ) -> Call[Block]:
        body = json_body(old=old, new=new)
        return self._on_block("PATCH", name, session, Block._read, if_match, body)

    @operation
    def delete_block(
        self, name: str, *, session: str | None = None, if_match: str | None = None
    ) -> Call[None]:
        return self._on_block("DELETE", name, session, ignore_body, if_match)

    def _on_block(
        self,
        method: str,
        name: str,
        session: str | None,
        read: Callable[[Json], T],
        if_match: str | None = None,
        body: bytes | None = None,
    ) -> Call[T]:
        path = self._path("scratchpad", segment(name, "name"))
        headers = without_none(**{"If-Match": if_match})
        return Call(method, path, read, without_none(session=session), headers, body)
