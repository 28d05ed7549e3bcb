"""Pages for the scratchpad of a space or, with `?session=`, of one session."""

from starlette.responses import Response

from memory_service.console.clashes import with_their_addition
from memory_service.console.forms import LineField, TextField, normalize_newlines
from memory_service.console.responses import Respond
from memory_service.console.route_classes import signed_in_router
from memory_service.domain.errors import InvalidError, NotFoundError, StaleError, TooLargeError
from memory_service.service.scratchpad import BlockRef, etag
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = signed_in_router("/spaces/{space}/scratchpad")


@router.get("")
def list_blocks(
    access: ReadAccess, services: UseCases, respond: Respond, session: str | None = None
) -> Response:
    return respond.page(
        "scratchpad", session=session, blocks=services.scratchpad.blocks(access, session)
    )


@router.get("/edit")
def show_block_form(
    access: WriteAccess,
    services: UseCases,
    respond: Respond,
    name: str = "",
    session: str | None = None,
) -> Response:
    """Show the form that edits a block or, without a name, adds one."""
    ref = BlockRef(name, session)
    block = services.scratchpad.get(access, ref) if name else None
    text, version = (block.text, etag(block)) if block else ("", "")
    return respond.page("edit_block", ref=ref, text=text, base=text, version=version)


@router.post("/edit")
def save_block(
    access: WriteAccess,
    services: UseCases,
    respond: Respond,
    name: LineField = "",
    text: TextField = "",
    base: TextField = "",
    version: LineField = "",
    session: str | None = None,
) -> Response:
    """Save a block, unless it has changed from `base`, which the form was shown with.

    After a clash the form comes back with the new version, and with whatever was appended to it.
    """
    ref = BlockRef(name, session, if_match=(version,) if version else None, if_absent=not version)
    try:
        _, redacted = services.scratchpad.put(access, ref, text)
    except StaleError as error:
        block = next(
            (b for b in services.scratchpad.blocks(access, session) if b.key == name), None
        )
        theirs = normalize_newlines(block.text) if block else ""
        if block and theirs == text:  # as after a double click
            return respond.redirect("scratchpad", session=session, done="saved")
        merged = with_their_addition(base, text, theirs) if version else None
        return respond.page(
            "edit_block",
            error,
            ref=ref,
            text=merged or text,
            is_merged=bool(merged),
            base=theirs,
            version=etag(block) if block else "",
        )
    except (InvalidError, TooLargeError) as error:
        return respond.page("edit_block", error, ref=ref, text=text, base=base, version=version)
    return respond.redirect("scratchpad", session=session, done="saved", redacted=redacted)


@router.get("/delete")
def confirm_deleting_block(
    access: WriteAccess,
    services: UseCases,
    respond: Respond,
    name: str = "",
    session: str | None = None,
) -> Response:
    block = services.scratchpad.get(access, BlockRef(name, session))
    return respond.page("confirm/block", block=block, version=etag(block))


@router.post("/delete")
def delete_block(
    access: WriteAccess,
    services: UseCases,
    respond: Respond,
    version: LineField = "",
    name: str = "",
    session: str | None = None,
) -> Response:
    try:
        services.scratchpad.delete(access, BlockRef(name, session, if_match=(version,)))
    except StaleError:
        try:
            block = services.scratchpad.get(access, BlockRef(name, session))
        except NotFoundError:  # as after a double click
            return respond.redirect("scratchpad", session=session, done="gone")
        changed = StaleError("The block has changed, so it was kept. This is what it says now.")
        return respond.page("confirm/block", changed, block=block, version=etag(block))
    return respond.redirect("scratchpad", session=session, done="deleted")
