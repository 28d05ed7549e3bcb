"""The scratchpad of a space, or with `?session=` of one session."""

from starlette.responses import Response

from memory_service.console.forms import Line, Text
from memory_service.console.route import pages
from memory_service.console.screen import Showing
from memory_service.domain.errors import InvalidError, StaleError, TooLargeError
from memory_service.service.scratchpad import BlockRef, etag
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = pages("/spaces/{space}/scratchpad")


@router.get("")
def list_blocks(
    access: ReadAccess, services: UseCases, screen: Showing, session: str | None = None
) -> Response:
    return screen.show(
        "scratchpad", session=session, blocks=services.scratchpad.blocks(access, session)
    )


@router.get("/edit")
def begin_block(
    access: WriteAccess,
    services: UseCases,
    screen: Showing,
    name: str = "",
    session: str | None = None,
) -> Response:
    """Without a name, a new block."""
    ref = BlockRef(name, session)
    block = services.scratchpad.get(access, ref) if name else None
    text, version = (block.text, etag(block)) if block else ("", "")
    return screen.show("edit_block", ref=ref, block=block, text=text, version=version)


@router.post("/edit")
def save_block(
    access: WriteAccess,
    services: UseCases,
    screen: Showing,
    name: Line = "",
    text: Text = "",
    version: Line = "",
    session: str | None = None,
) -> Response:
    """After a clash the form comes back with the new version, so that saving again replaces it."""
    ref = BlockRef(name, session, if_match=(version,) if version else None, if_absent=not version)
    try:
        _, redacted = services.scratchpad.put(access, ref, text)
    except StaleError as error:
        block = next(
            (b for b in services.scratchpad.blocks(access, session) if b.key == name), None
        )
        version = etag(block) if block else ""
        return screen.show("edit_block", error, ref=ref, block=block, text=text, version=version)
    except (InvalidError, TooLargeError) as error:
        return screen.show("edit_block", error, ref=ref, block=None, text=text, version=version)
    return screen.go("scratchpad", session=session, done="saved", redacted=redacted)


@router.get("/delete")
def confirm_deleting_block(
    access: WriteAccess,
    services: UseCases,
    screen: Showing,
    name: str = "",
    session: str | None = None,
) -> Response:
    block = services.scratchpad.get(access, BlockRef(name, session))
    return screen.show("confirm/block", block=block, version=etag(block))


@router.post("/delete")
def delete_block(
    access: WriteAccess,
    services: UseCases,
    screen: Showing,
    version: Line = "",
    name: str = "",
    session: str | None = None,
) -> Response:
    try:
        services.scratchpad.delete(access, BlockRef(name, session, if_match=(version,)))
    except StaleError:
        block = services.scratchpad.get(access, BlockRef(name, session))
        changed = StaleError("The block has changed, so it was kept. This is what it says now.")
        return screen.show("confirm/block", changed, block=block, version=etag(block))
    return screen.go("scratchpad", session=session, done="deleted")
