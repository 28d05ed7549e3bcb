"""Writes ids and arguments into a request's path, query and body."""

from typing import Any
from urllib.parse import quote

from memory_client.calls import encode
from memory_client.ids import check_id
from memory_client.results import Json


class SpacePaths:
    """Builds paths under the client's space."""

    space: str

    def _path(self, *segments: str) -> str:
        return "/".join(("/v1/spaces", segment(self.space, "space"), *segments))


def segment(value: str, field: str) -> str:
    """Check an id, and quote it as one segment of a path."""
    return quote(check_id(value, field), safe="")


def without_none(**arguments: Any) -> Json:
    """Drop the arguments that are None, so that they take the service's defaults."""
    return {name: value for name, value in arguments.items() if value is not None}


def json_body(**arguments: Any) -> bytes:
    return encode(without_none(**arguments))


def ignore_body(answer: Json) -> None:
    """Read a response that says only that the work is done."""
