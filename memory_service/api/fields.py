"""The field types, base models and paging that the routes share."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, TypeVar

from fastapi import APIRouter, Path
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from memory_service.domain.page import Page
from memory_service.domain.times import as_utc, from_iso
from memory_service.text.unicode import storable
from memory_service.web.json_requests import JsonRoute

T = TypeVar("T")
V = TypeVar("V")

SPACE = "/v1/spaces/{space}"

_UNIX_SECONDS = re.compile(r"\d{9,}(\.\d+)?")  # fewer digits are a compact date, like 20240301


def make_router(tag: str, prefix: str = SPACE) -> APIRouter:
    """Make a router whose routes read JSON strictly and are listed under `tag` in the spec."""
    return APIRouter(prefix=prefix, tags=[tag], route_class=JsonRoute)


def _instant(value: object) -> datetime:
    try:
        if isinstance(value, str) and not _UNIX_SECONDS.fullmatch(value):
            moment = from_iso(value.upper())
        elif isinstance(value, str | int | float) and not isinstance(value, bool):
            moment = datetime.fromtimestamp(float(value), UTC)
        else:
            raise ValueError(value)
        if 1000 <= as_utc(moment).year <= 9000:
            return moment
    except (ValueError, OverflowError, OSError):
        pass
    raise ValueError(
        "give a time as ISO 8601, like 2024-03-01T09:00:00Z, or as Unix seconds (not milliseconds)"
    )


Instant = Annotated[
    datetime,
    PlainValidator(_instant),
    WithJsonSchema(
        {
            "anyOf": [{"type": "string"}, {"type": "number"}],
            "description": "ISO 8601, in UTC if it has no zone, or Unix seconds.",
        }
    ),
]
Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(storable)]
SessionId = Annotated[str, Path(examples=["trip"])]
MemoryId = Annotated[str, Path(alias="id", examples=["m1"])]


class StrictRequest(BaseModel):
    """The base of request bodies and query strings, in which an unknown field is an error."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _keep_one_unknown_field(cls, given: Any) -> Any:
        """Drop all unknown fields but the first.

        Each would otherwise get an error of its own, a hundred times its size.
        """
        if not isinstance(given, dict) or len(given) <= len(cls.model_fields):
            return given
        unknown = next(name for name in given if name not in cls.model_fields)
        return {name: given[name] for name in (*cls.model_fields, unknown) if name in given}


def example(value: dict[str, Any]) -> ConfigDict:
    """Make a model's configuration that shows `value` as its example in the spec."""
    return ConfigDict(json_schema_extra={"examples": [value]})


class View(BaseModel):
    """The base of responses, which are read from the attributes of a value."""

    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Paging(StrictRequest):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$")
    """The `next` of the previous page."""

    @property
    def cursor_and_limit(self) -> tuple[int, int]:
        """The cursor as a number, and the limit."""
        return int(self.cursor or 0), self.limit


class Listing(BaseModel, Generic[T]):
    items: list[T]
    next: str | None


def listing(page: Page[V], view: Callable[[V], T]) -> Listing[T]:
    """Turn a page of values into a response, showing each through `view`."""
    cursor = None if page.next is None else str(page.next)
    return Listing(items=[view(item) for item in page.items], next=cursor)
