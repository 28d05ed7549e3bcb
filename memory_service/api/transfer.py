"""Routes that export a space and import an export."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from fastapi import Query, Request
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from memory_service.api.fields import View, make_router
from memory_service.service.export_format import RECORD, Record
from memory_service.service.threads import on_thread
from memory_service.web.dependencies import ReadAccess, UseCases, WriteAccess
from memory_service.web.json_requests import check_values, parse_json
from memory_service.web.problems import invalid

router = make_router("Export and import")

_LINE = re.compile(rb"\S[^\r\n]*")  # found lazily: a body can hold millions
_JSON_LINES = "application/x-ndjson"
_EXAMPLE = (
    '{"type":"memory","id":"n2","kind":"episodic","text":"Alex visited Braga.",'
    '"created_at":"2024-05-04T10:00:00Z"}\n'
)
_CONTENT = {"content": {_JSON_LINES: {"schema": {"type": "string", "examples": [_EXAMPLE]}}}}


class ImportedView(View):
    imported: int
    skipped: int
    """Memories and blocks that are here already, or were erased from here."""
    redacted: int
    warnings: list[str]
    """Each setting of the export that the space did not take, and why."""


@router.get("/export", response_class=StreamingResponse, responses={200: _CONTENT})
def export_space(access: ReadAccess, services: UseCases) -> StreamingResponse:
    """Export the space as JSON Lines. An export without its last line, `end`, was cut off."""
    return StreamingResponse(services.exporter.export(access), media_type=_JSON_LINES)


@router.post("/import", openapi_extra={"requestBody": _CONTENT})
async def import_records(
    request: Request,
    access: WriteAccess,
    services: UseCases,
    dry_run: Annotated[bool, Query(description="Check and count, and store nothing.")] = False,
) -> ImportedView:
    """Import any run of an export's lines, up to 1,000: all of them or none."""
    body, max_depth = await request.body(), request.app.state.settings.max_json_depth

    def load() -> ImportedView:
        check_values(body.decode(errors="replace"), "body")
        lines = list(islice(_lines(body), services.writer.max_messages + 1))
        services.writer.check_count(len(lines), "body")
        records = [_record(line, f"line {number}", max_depth) for number, line in lines]
        return ImportedView.model_validate(services.importer.load(access, records, dry_run=dry_run))

    return await on_thread(load)


def _lines(body: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield each line that is not blank, with its number."""
    number, counted = 1, 0
    for line in _LINE.finditer(body):
        number, counted = number + body.count(b"\n", counted, line.start()), line.start()
        yield number, line[0]


def _record(line: bytes, place: str, max_depth: int) -> Record:
    try:
        return RECORD.validate_python(parse_json(line, max_depth, place))
    except ValidationError as error:
        raise invalid(error.errors()[0], skip=1, place=f"{place}: ") from None
