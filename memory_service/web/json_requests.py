"""Reading JSON request bodies strictly, and within the limits."""

import json
import math
import re
from collections.abc import Callable, Coroutine
from itertools import islice
from typing import Any

from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from memory_service.domain.errors import InvalidError, TooLargeError
from memory_service.service.threads import as_coroutine, on_thread
from memory_service.text.unicode import storable

_UNSTORABLE_ESCAPE = re.compile(r"\\u(?:[dD][89a-fA-F]|0000)")
_JSON_TYPE = re.compile(r"application/(?:[\w.-]+\+)?json\s*(?:;|$)", re.IGNORECASE)
_PARSED_INLINE = 64 * 1024
_MOST_VALUES = 250_000  # parsed and validated, each takes up to a thousand bytes
_STRING_OR_MARK = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([,\[{])')  # a mark goes before each value


def parse_json(raw: bytes, max_depth: int, field: str = "body") -> Any:
    """Parse UTF-8 JSON within the limits on depth and size. Errors name `field`."""
    try:
        text = raw.decode("utf-8-sig")
        check_values(text, field)
        value = json.loads(text, parse_float=_finite, parse_constant=_finite)
        _check_depth(value, max_depth)
    except RecursionError:
        raise InvalidError(
            f"{field} nests more than {max_depth} deep; flatten it.", field=field, limit=max_depth
        ) from None
    except UnicodeDecodeError:
        raise InvalidError(f"{field} must be encoded as UTF-8.", field=field) from None
    except ValueError as error:
        raise InvalidError(f"{field} is not valid JSON: {error}.", field=field) from None
    return storable(value) if _UNSTORABLE_ESCAPE.search(text) else value


def check_values(text: str, field: str) -> None:
    """Refuse JSON that holds too many values, without parsing it."""
    if sum(map(text.count, ",[{")) <= _MOST_VALUES:
        return
    marks = (found for found in _STRING_OR_MARK.finditer(text) if found[1])
    if next(islice(marks, _MOST_VALUES, None), None):
        raise TooLargeError(
            f"{field} holds more than {_MOST_VALUES:,} JSON values. Split it, or send bulky data "
            "as a string.",
            field=field,
            limit=_MOST_VALUES,
        )


class JsonRoute(APIRoute):
    """A route whose body goes through `parse_json` rather than FastAPI's lenient reader."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, as_coroutine(endpoint), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_parsed(request: Request) -> Response:
            if self.body_field is not None:
                request = _ParsedRequest(request.scope, request.receive)
                await request.parse()
            return await handle(request)

        return handle_parsed


class _ParsedRequest(Request):
    """A request whose `json` gives what `parse_json` read."""

    value: Any = None

    async def parse(self) -> None:
        if not (raw := await self.body()):
            return
        if not _JSON_TYPE.match(self.headers.get("content-type", "")):
            raise HTTPException(415, "Send JSON, with the header Content-Type: application/json.")
        depth = self.app.state.settings.max_json_depth
        if len(raw) <= _PARSED_INLINE:
            self.value = parse_json(raw, depth)
        else:
            self.value = await on_thread(parse_json, raw, depth)

    async def json(self) -> Any:
        return self.value


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError("a number must be finite")
    return number


def _check_depth(value: Any, max_depth: int) -> None:
    level = [value]
    for _ in range(max_depth):
        holders = (each for each in level if isinstance(each, dict | list))
        inside = (item for h in holders for item in (h.values() if isinstance(h, dict) else h))
        if not (level := [item for item in inside if isinstance(item, dict | list)]):
            return
    raise RecursionError
