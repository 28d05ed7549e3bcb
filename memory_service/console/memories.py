"""Pages that list and add notes, and that show, edit and delete one memory."""

from typing import Annotated, get_args

from fastapi import Form
from starlette.responses import Response

from memory_service.console.forms import (
    PAGE_SIZE,
    Cursor,
    LineField,
    TextField,
    normalize_newlines,
    not_blank,
)
from memory_service.console.responses import Respond
from memory_service.console.route_classes import signed_in_router
from memory_service.domain.errors import InvalidError, StaleError, TooLargeError
from memory_service.domain.filter import Filter
from memory_service.domain.memory import Draft, NoteKind, Span
from memory_service.service.scratchpad import etag
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = signed_in_router()

_CHARACTERS_A_PAGE = 20_000


@router.get("/notes")
def list_notes(
    access: ReadAccess,
    services: UseCases,
    respond: Respond,
    kind: NoteKind | None = None,
    cursor: Cursor = 0,
) -> Response:
    only = Filter(kinds=(kind,) if kind else get_args(NoteKind))
    page = services.memories.page(access, only, cursor, PAGE_SIZE, newest=True)
    return respond.page("notes", page=page, cursor=cursor, kind=kind)


@router.get("/notes/new")
def show_note_form(access: WriteAccess, respond: Respond, kind: NoteKind = "semantic") -> Response:
    return respond.page("new_note", draft=Draft(kind=kind, text=""))


@router.post("/notes/new")
def add_note(
    access: WriteAccess,
    services: UseCases,
    respond: Respond,
    kind: Annotated[NoteKind, Form()] = "semantic",
    text: TextField = "",
    key: LineField = "",
) -> Response:
    draft = Draft(kind=kind, text=text, key=key.strip() or None)
    try:
        not_blank(text, "note")
        written = services.writer.write(access, [draft])
    except (InvalidError, TooLargeError) as error:
        return respond.page("new_note", error, draft=draft)
    return respond.redirect("notes", done="added", redacted=written.redacted)


@router.get("/memories/{memory_id}")
def show_memory(
    memory_id: str, access: ReadAccess, services: UseCases, respond: Respond, offset: Cursor = 0
) -> Response:
    memory = services.memories.get(access, memory_id)
    size = len(memory.text)
    part = Span(min(offset, size), min(offset + _CHARACTERS_A_PAGE, size))
    earlier = max(part.start - _CHARACTERS_A_PAGE, 0)
    return respond.page("memory", memory=memory, part=part, earlier=earlier)


@router.get("/memories/{memory_id}/edit")
def show_edit_form(
    memory_id: str, access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    memory = services.memories.get(access, memory_id)
    return respond.page("edit_memory", memory=memory, text=memory.text, version=etag(memory))


@router.post("/memories/{memory_id}/edit")
def edit_memory(
    memory_id: str,
    access: WriteAccess,
    services: UseCases,
    respond: Respond,
    text: TextField = "",
    version: LineField = "",
) -> Response:
    memory, redacted = services.memories.get(access, memory_id), 0
    try:
        # An edit erases what was made from the old text, so line endings alone are not one.
        if text != normalize_newlines(memory.text):
            if version != etag(memory):
                raise StaleError("This memory changed while you were editing it.")
            _, redacted, _ = services.memories.edit(access, memory_id, text=not_blank(text, "text"))
    except (InvalidError, StaleError, TooLargeError) as error:
        return respond.page("edit_memory", error, memory=memory, text=text, version=etag(memory))
    return respond.redirect("memories", memory_id, done="saved", redacted=redacted)


@router.get("/memories/{memory_id}/delete")
def confirm_deleting_memory(
    memory_id: str, access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    return respond.page("confirm/memory", memory=services.memories.get(access, memory_id))


@router.post("/memories/{memory_id}/delete")
def delete_memory(
    memory_id: str, access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    session = services.memories.get(access, memory_id).session
    services.memories.erase(access, memory_id)
    return respond.redirect(*(("sessions", session) if session else ("notes",)), done="deleted")
