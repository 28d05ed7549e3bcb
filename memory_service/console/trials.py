"""Trying a recall or a context. Both are POSTs, which keeps the query out of history and logs."""

import time
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Form, Request
from starlette.responses import Response

from memory_service.console.forms import Line, Text, not_blank
from memory_service.console.route import pages
from memory_service.console.screen import Showing
from memory_service.domain.errors import InvalidError
from memory_service.domain.recall import Effort, Query
from memory_service.web.dependencies import ReadAccess, UseCases

router = pages()

_Budget = Annotated[int, Form(ge=1, le=10_000_000)]
_SESSIONS_OFFERED = 50


@dataclass(frozen=True)
class _RecallForm:
    query: Line = ""
    limit: Annotated[int, Form(ge=1, le=200)] = 10
    max_tokens: _Budget = 2000
    effort: Annotated[Effort, Form()] = "fast"


@dataclass(frozen=True)
class _ContextForm:
    max_tokens: _Budget
    session: Line = ""
    message: Text = ""
    system: Text = ""


@router.get("/recall")
def begin_recall(access: ReadAccess, screen: Showing) -> Response:
    return screen.show("recall", form=_RecallForm())


@router.post("/recall")
def try_recall(
    form: Annotated[_RecallForm, Depends()], access: ReadAccess, services: UseCases, screen: Showing
) -> Response:
    began = time.perf_counter()
    try:
        text = not_blank(form.query, "query")
        query = Query(text=text, limit=form.limit, effort=form.effort, explain=True)
        recalled = services.recall.recall(access, query, form.max_tokens)
    except InvalidError as error:
        return screen.show("recall", error, form=form)
    return screen.show("recall", form=form, recalled=recalled, seconds=time.perf_counter() - began)


def _recent_sessions(access: ReadAccess, services: UseCases) -> list[str]:
    page = services.spaces.sessions(access, 0, _SESSIONS_OFFERED, newest=True)
    return [session.id for session in page.items]


_Recent = Annotated[list[str], Depends(_recent_sessions)]


@router.get("/context")
def begin_context(
    request: Request, sessions: _Recent, screen: Showing, session: str = ""
) -> Response:
    budget = request.app.state.settings.context_tokens
    form = _ContextForm(budget, session or next(iter(sessions), "new"))
    return screen.show("context", form=form, sessions=sessions)


@router.post("/context")
def try_context(
    form: Annotated[_ContextForm, Depends()],
    sessions: _Recent,
    access: ReadAccess,
    services: UseCases,
    screen: Showing,
) -> Response:
    try:
        prompt = services.context.build(
            access,
            form.session,
            max_tokens=form.max_tokens,
            message=form.message,
            system=form.system,
        )
    except InvalidError as error:
        return screen.show("context", error, form=form, sessions=sessions)
    return screen.show("context", form=form, sessions=sessions, prompt=prompt)
