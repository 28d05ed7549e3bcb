"""Pages that list and add notes, and that show, edit and delete one memory."""

from hashlib import sha256
from typing import Annotated, get_args

from fastapi import Form
from starlette.responses import Response

from memory_service.console.excerpts import MOST_CHARACTERS, cursor_before, on_a_page
from memory_service.console.forms import (
    PAGE_SIZE,
    Cursor,
    LineField,
    Passage,
    TextField,
    normalize_newlines,
    not_blank,
)
from memory_service.console.responses import Respond
from memory_service.console.route_classes import signed_in_router
from memory_service.console.sessions import titles_for
from memory_service.domain.errors import InvalidError, NotFoundError, StaleError, TooLargeError
from memory_service.domain.filter import Filter
from memory_service.domain.ids import new_id
from memory_service.domain.memory import Draft, Memory, NoteKind, Span
from memory_service.service.scratchpad import etag
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = signed_in_router()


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
    return respond.page("new_note", draft=Draft(kind=kind, text=""), form_id=new_id())


@router.post("/notes/new")
def add_note(
    access: WriteAccess,
    services: UseCases,
    respond: Respond,
    kind: Annotated[NoteKind, Form()] = "semantic",
    text: TextField = "",
    key: LineField = "",
    form_id: LineField = "",
) -> Response:
    """Add a note. Its id comes from the form, so the same form sent twice adds one."""
    note_id = sha256(repr((form_id or new_id(), kind, key, text)).encode()).hexdigest()[:20]
    draft = Draft(id=note_id, kind=kind, text=text, key=key.strip() or None)
    try:
        not_blank(text, "note")
        written = services.writer.write(access, [draft])
    except (InvalidError, TooLargeError) as error:
        return respond.page("new_note", error, draft=draft, form_id=form_id)
    return respond.redirect("notes", done="added", redacted=written.redacted)


@router.get("/memories/{memory_id}")
def show_memory(
    memory_id: str,
    access: ReadAccess,
    services: UseCases,
    respond: Respond,
    passage: Passage,
    offset: Cursor = 0,
) -> Response:
    """Show a memory from `offset` on, or else the part of it that holds `passage`."""
    memory = services.memories.get(access, memory_id)
    size = len(memory.text)
    start = min(offset, size) or on_a_page(memory.text, passage).start
    return respond.page(
        "memory",
        memory=memory,
        part=Span(start, min(start + MOST_CHARACTERS, size)),
        earlier=max(start - MOST_CHARACTERS, 0),
        passage=passage,
        titles=titles_for([memory], access, services),
    )


@router.get("/memories/{memory_id}/edit")
def show_edit_form(
    memory_id: str, access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    memory = services.memories.get(access, memory_id)
    return respond.page("edit_memory", memory=memory, texts=_texts(memory), version=etag(memory))


@router.post("/memories/{memory_id}/edit")
def edit_memory(
    memory_id: str,
    access: WriteAccess,
    services: UseCases,
    respond: Respond,
    text: Annotated[list[str], Form(default_factory=list)],
    version: LineField = "",
) -> Response:
    """Save a memory from a field for each part, unless it changed since the form was shown."""
    memory = services.memories.get(access, memory_id)
    # An edit erases what was made from the old text, so line endings alone are not one.
    untouched = {normalize_newlines(old): old for old in _texts(memory)}
    texts = [untouched.get(typed, typed) for typed in map(normalize_newlines, text)]
    try:
        if not memory.parts:
            not_blank("".join(texts), "text")
        redacted = services.memories.edit_parts(access, memory_id, texts, if_match=version)
    except (InvalidError, StaleError, TooLargeError) as error:
        memory = services.memories.get(access, memory_id)
        if len(texts) != len(memory.all_parts):
            raise  # the form cannot hold them, but the error's page does
        if isinstance(error, StaleError):
            version = etag(memory)
        return respond.page("edit_memory", error, memory=memory, texts=texts, version=version)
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
    try:
        memory = services.memories.get(access, memory_id)
        services.memories.erase(access, memory_id)
    except NotFoundError:  # as after a double click
        return respond.redirect(done="gone")
    if memory.session and memory.seq:
        cursor = cursor_before(memory.seq)
        return respond.redirect("sessions", memory.session, cursor=cursor, done="deleted")
    return respond.redirect("notes", done="deleted")


def _texts(memory: Memory) -> list[str]:
    return [part.span.of(memory.text) for part in memory.all_parts]
