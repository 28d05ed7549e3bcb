"""Routes for the scratchpad: named blocks of text that an agent keeps up to date."""

from datetime import datetime
from typing import Annotated, Self

from fastapi import Depends, Header, Path, Query, Response
from pydantic import Field, model_validator

from memory_service.api.fields import (
    Listing,
    Paging,
    StrictRequest,
    View,
    example,
    listing,
    make_router,
)
from memory_service.api.waiting import ERASURE_STATUSES, Waiting, erasure_response
from memory_service.domain.memory import Memory
from memory_service.domain.page import page_of
from memory_service.service.scratchpad import BlockRef, etag
from memory_service.service.threads import on_thread
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = make_router("Scratchpad")


class Scope(StrictRequest):
    session: str | None = None
    """A session's own blocks, in place of the space's."""


class _ScopedPaging(Scope, Paging):
    pass


class _ScopedWaiting(Scope, Waiting):
    pass


class Block(View):
    name: str
    session: str | None
    text: str
    etag: str
    """Send it as `If-Match`, and a write fails with 412 if the block has changed since."""
    updated_at: datetime
    redacted: int = 0


class BlockText(StrictRequest):
    model_config = example({"text": "Plan a weekend in Braga."})

    text: str


class BlockEdit(StrictRequest):
    """Either `append`, or `old` and `new`."""

    model_config = example({"append": "Book the train."})

    append: str | None = Field(None, min_length=1)
    """A line to add. The block is made if need be."""
    old: str | None = Field(None, min_length=1)
    """A passage that occurs once in the block."""
    new: str | None = None

    @model_validator(mode="after")
    def _is_one_edit(self) -> Self:
        if {name for name, value in self if value is not None} not in ({"append"}, {"old", "new"}):
            raise ValueError("give either `append`, or `old` and `new`")
        return self


async def _ref(
    name: Annotated[str, Path(examples=["goals"])],
    if_match: Annotated[str | None, Header()] = None,
    if_none_match: Annotated[str | None, Header(description="`*`: only if it is new.")] = None,
) -> BlockRef:
    """Read a block's name and the request's preconditions."""
    tags = None if if_match is None else tuple(map(_quoted, if_match.split(",")))
    return BlockRef(name, if_match=tags, if_absent=if_none_match == "*")


def _quoted(tag: str) -> str:
    """Put an ETag into its strong, quoted form.

    Proxies that compress make a tag weak, and people leave out its quotes.
    """
    bare = tag.strip().removeprefix("W/").strip('"')
    return bare if bare == "*" else f'"{bare}"'


Ref = Annotated[BlockRef, Depends(_ref)]
Scoped = Annotated[Scope, Query()]


def _view(block: Memory, redacted: int = 0) -> Block:
    return Block(
        name=str(block.key),
        session=block.session,
        text=block.text,
        etag=etag(block),
        updated_at=block.updated_at or block.created_at,
        redacted=redacted,
    )


def _view_with_etag(response: Response, block: Memory, redacted: int = 0) -> Block:
    """Describe a block, and put its ETag in the response's header."""
    response.headers["ETag"] = etag(block)
    return _view(block, redacted)


@router.get("/scratchpad")
def list_blocks(
    options: Annotated[_ScopedPaging, Query()], access: ReadAccess, services: UseCases
) -> Listing[Block]:
    """List the blocks of the space, or of one session."""
    skip, limit = options.cursor_and_limit
    rest = services.scratchpad.blocks(access, options.session)[skip:]
    return listing(page_of(rest, limit, lambda block: block, lambda _: skip + limit), _view)


@router.get("/scratchpad/{name}")
def get_block(
    ref: Ref, scope: Scoped, access: ReadAccess, services: UseCases, response: Response
) -> Block:
    """Get one block, with its ETag."""
    return _view_with_etag(response, services.scratchpad.get(access, ref.within(scope.session)))


@router.put("/scratchpad/{name}")
def put_block(
    ref: Ref,
    scope: Scoped,
    body: BlockText,
    access: WriteAccess,
    services: UseCases,
    response: Response,
) -> Block:
    """Create a block, or replace its text."""
    return _view_with_etag(
        response, *services.scratchpad.put(access, ref.within(scope.session), body.text)
    )


@router.patch("/scratchpad/{name}")
def edit_block(
    ref: Ref,
    scope: Scoped,
    body: BlockEdit,
    access: WriteAccess,
    services: UseCases,
    response: Response,
) -> Block:
    """Append a line or replace a passage. Edits that race are applied one after the other."""
    ref = ref.within(scope.session)
    if body.append is not None:
        return _view_with_etag(response, *services.scratchpad.append(access, ref, body.append))
    return _view_with_etag(
        response, *services.scratchpad.replace(access, ref, body.old or "", body.new or "")
    )


@router.delete("/scratchpad/{name}", **ERASURE_STATUSES)
async def erase_block(
    ref: Ref, options: Annotated[_ScopedWaiting, Query()], access: WriteAccess, services: UseCases
) -> Response:
    """Erase a block."""
    erasure = await on_thread(services.scratchpad.delete, access, ref.within(options.session))
    return await erasure_response(services, erasure, options)
