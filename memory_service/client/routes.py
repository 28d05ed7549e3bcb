"""How ids and arguments are written into a request."""

from typing import Any
from urllib.parse import quote

from memory_service.client.calls import encode
from memory_service.client.results import Json
from memory_service.domain.ids import check_id


class Routes:
    space: str

    def _path(self, *segments: str) -> str:
        return "/".join(("/v1/spaces", segment(self.space, "space"), *segments))


def segment(value: str, field: str) -> str:
    return quote(check_id(value, field), safe="")


def given(**arguments: Any) -> Json:
    """An argument that is None is left out, and so takes the service's default."""
    return {name: value for name, value in arguments.items() if value is not None}


def json_body(**arguments: Any) -> bytes:
    return encode(given(**arguments))


def nothing(answer: Json) -> None:
    """Reads an answer that says only that the work is done."""
