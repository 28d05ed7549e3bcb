"""Pages for trying a recall or a context.

Both forms are POSTs, which keeps the query out of the browser's history and the logs.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, Form, Request
from starlette.responses import Response

from memory_service.console.excerpts import matched_words
from memory_service.console.forms import LineField, TextField, not_blank
from memory_service.console.responses import Respond
from memory_service.console.route_classes import signed_in_router
from memory_service.console.sessions import titles_for
from memory_service.domain.errors import InvalidError, NotFoundError
from memory_service.domain.ids import new_id
from memory_service.domain.recall import Effort, Found, Mode, Query
from memory_service.domain.space import Session
from memory_service.service.threads import as_coroutine
from memory_service.web.dependencies import ReadAccess, UseCases

router = signed_in_router()

_Budget = Annotated[int, Form(ge=1, le=10_000_000)]
_SESSIONS_OFFERED = 50
_DROPPED_SHOWN = 30
_LIKELY = 0.5


@dataclass(frozen=True)
class _RecallForm:
    query: LineField = ""
    mode: Annotated[Mode, Form()] = "search"
    limit: Annotated[int, Form(ge=1, le=200)] = 10
    max_tokens: _Budget = 2000
    effort: Annotated[Effort, Form()] = "fast"


@dataclass(frozen=True)
class _ContextForm:
    max_tokens: _Budget
    session: LineField = ""
    message: TextField = ""
    system: TextField = ""


@router.get("/recall")
def show_recall_form(access: ReadAccess, respond: Respond) -> Response:
    return respond.page("recall", form=_RecallForm())


@router.post("/recall")
def try_recall(
    form: Annotated[_RecallForm, Depends()],
    access: ReadAccess,
    services: UseCases,
    respond: Respond,
) -> Response:
    began = time.perf_counter()
    try:
        text = not_blank(form.query, "query")
        query = Query(text=text, mode=form.mode, limit=form.limit, effort=form.effort, explain=True)
        recalled = services.recall.recall(access, query, form.max_tokens)
    except InvalidError as error:
        return respond.page("recall", error, form=form)
    seconds = time.perf_counter() - began
    titles = titles_for((hit.memory for hit in recalled.block.listed), access, services)
    fits = _anything_fits(recalled.block.quoted, query, access, services)
    return respond.page(
        "recall", form=form, recalled=recalled, seconds=seconds, titles=titles, fits=fits
    )


def _anything_fits(
    hits: Sequence[Found], query: Query, access: ReadAccess, services: UseCases
) -> bool:
    """Tell hits that bear on a query from those that are only the nearest, as any query has some.

    One must hold a word of the query, or else be likely by its score and wanted by prompt mode.
    """
    if any(matched_words(hit, query.text) for hit in hits):
        return True
    if not any(hit.score >= _LIKELY for hit in hits):
        return False
    as_message = replace(query, mode="prompt", effort="fast")
    return query.mode == "prompt" or not services.recall.recall(access, as_message, 0).silence


def _recent_sessions(access: ReadAccess, services: UseCases) -> tuple[Session, ...]:
    return services.sessions.page(access, 0, _SESSIONS_OFFERED, "recent").items


_Recent = Annotated[tuple[Session, ...], Depends(as_coroutine(_recent_sessions))]


@router.get("/context")
def show_context_form(
    request: Request, sessions: _Recent, respond: Respond, session: str = ""
) -> Response:
    budget = request.app.state.settings.context_tokens
    form = _ContextForm(budget, session or (sessions[0].id if sessions else ""))
    return respond.page("context", form=form, sessions=sessions)


@router.post("/context")
def try_context(
    form: Annotated[_ContextForm, Depends()],
    sessions: _Recent,
    access: ReadAccess,
    services: UseCases,
    respond: Respond,
) -> Response:
    """Build the prompt for a session or, if none is named, for a new conversation."""
    try:
        session = _existing(form.session, access, services) if form.session else new_id()
        prompt = services.context.from_stored_session(
            access, session, max_tokens=form.max_tokens, message=form.message, system=form.system
        )
    except (InvalidError, NotFoundError) as error:
        return respond.page("context", error, form=form, sessions=sessions)
    coverage = services.sessions.coverage(access, session, prompt.in_view, _DROPPED_SHOWN)
    return respond.page("context", form=form, sessions=sessions, prompt=prompt, coverage=coverage)


def _existing(session: str, access: ReadAccess, services: UseCases) -> str:
    if services.sessions.get(access, session) or services.scratchpad.blocks(access, session):
        return session
    raise NotFoundError(
        f"This space has no session “{session}”. Choose one from the list, or leave the field "
        "empty to try a new conversation."
    )
