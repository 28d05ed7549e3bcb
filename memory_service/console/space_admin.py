"""Pages that manage a whole space: its job queue, time zone, retention, export and erasure."""

from typing import Annotated
from urllib.parse import quote

from fastapi import Form, Query
from pydantic import BaseModel, Field
from starlette.responses import Response, StreamingResponse

from memory_service.console.forms import BLANK_IS_NONE, LineField
from memory_service.console.links import link
from memory_service.console.responses import Respond, redirect
from memory_service.console.route_classes import signed_in_router
from memory_service.domain.errors import InvalidError
from memory_service.domain.times import zone_names
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess

router = signed_in_router()


class _Retention(BaseModel):
    """The retention form. An empty field stands for the installation's default."""

    days: Annotated[Annotated[float, Field(gt=0, le=36_500)] | None, BLANK_IS_NONE] = None


@router.get("/queue")
def show_queue(access: ReadAccess, services: UseCases, respond: Respond) -> Response:
    return respond.page("queue", status=services.spaces.status(access))


@router.post("/queue")
def retry_failed_jobs(access: WriteAccess, services: UseCases, respond: Respond) -> Response:
    services.spaces.retry(access)
    return respond.redirect("queue", done="retried")


@router.get("/settings")
def show_settings(access: ReadAccess, services: UseCases, respond: Respond) -> Response:
    return respond.page("settings", status=services.spaces.status(access), zones=zone_names())


@router.post("/timezone")
def set_timezone(
    access: WriteAccess, services: UseCases, respond: Respond, timezone: LineField = ""
) -> Response:
    try:
        services.spaces.configure(access, {"timezone": timezone.strip() or None})
    except InvalidError as error:
        status = services.spaces.status(access)
        return respond.page("settings", error, status=status, zones=zone_names(), asked=timezone)
    return respond.redirect("settings", done="saved")


@router.get("/retention")
def confirm_retention(
    asked: Annotated[_Retention, Query()], access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    period = asked.days or respond.request.app.state.settings.retention_days
    expiring = services.spaces.expiring(access, period) if period else None
    return respond.page("confirm/retention", days=asked.days, period=period, expiring=expiring)


@router.post("/retention")
def set_retention(
    asked: Annotated[_Retention, Form()], access: WriteAccess, services: UseCases, respond: Respond
) -> Response:
    services.spaces.configure(access, {"retention_days": asked.days})
    return respond.redirect("settings", done="saved")


@router.get("/export")
def confirm_export(access: ReadAccess, services: UseCases, respond: Respond) -> Response:
    return respond.page("confirm/export", status=services.spaces.status(access))


@router.post("/export")
def export_space(access: ReadAccess, services: UseCases) -> Response:
    named = f"attachment; filename*=UTF-8''{quote(access.name, safe='')}.jsonl"  # RFC 6266
    return StreamingResponse(
        services.exporter.export(access),
        media_type="application/x-ndjson",
        headers={"Content-Disposition": named},
    )


@router.get("/erase")
def confirm_erasing_space(access: WriteAccess, services: UseCases, respond: Respond) -> Response:
    return respond.page("confirm/space", status=services.spaces.status(access))


@router.post("/erase")
def erase_space(
    access: WriteAccess, services: UseCases, respond: Respond, name: LineField = ""
) -> Response:
    if name.strip() != access.name.strip():
        mistyped = InvalidError("That is not this space's name, so nothing was erased.")
        return respond.page("confirm/space", mistyped, status=services.spaces.status(access))
    services.eraser.space(access)
    return redirect(link(done="erased"))
