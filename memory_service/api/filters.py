"""The filter that recall, the context and the list of memories share."""

from typing import Annotated, Any

from pydantic import Field, field_validator

from memory_service.api.fields import Instant, Name, Paging, StrictRequest
from memory_service.domain.errors import InvalidError
from memory_service.domain.filter import Filter
from memory_service.domain.memory import KINDS, Kind, Role
from memory_service.web.json_requests import parse_json

_MOST_KEYS = 32
_Metadata = Annotated[
    dict[str, str | bool | int | float], Field(min_length=1, max_length=_MOST_KEYS, fail_fast=True)
]


class _FilterFields(StrictRequest):
    """The fields that a filter has both in a body and in a query string."""

    session: Name | None = None
    exclude_session: Name | None = None
    agent: Name | None = None
    kinds: Annotated[list[Kind], Field(min_length=1, max_length=16)] | None = None
    roles: Annotated[list[Role], Field(min_length=1, max_length=16)] | None = None
    memory: Name | None = None
    """Only the memory with this id: a search within one long text."""
    since: Instant | None = None
    """Created at or after this time."""
    until: Instant | None = None
    """Created at or before this time."""

    def _filter(self, metadata: _Metadata | None) -> Filter:
        return Filter(
            session=self.session,
            exclude_session=self.exclude_session,
            agent=self.agent,
            kinds=tuple(self.kinds or KINDS),
            roles=tuple(self.roles) if self.roles else None,
            memory=self.memory,
            since=self.since,
            until=self.until,
            metadata=metadata or {},
        )


class FilterBody(_FilterFields):
    """Every field that is given must hold. An empty value is refused."""

    metadata: _Metadata | None = None
    """Each value must equal the memory's, or be among them if the memory has a list."""

    def filter(self) -> Filter:
        return self._filter(self.metadata)


class FilterQuery(_FilterFields, Paging):
    """A filter and paging in a query string."""

    metadata: str | None = None
    """A JSON object, as in recall's filter."""

    @field_validator("kinds", "roles", mode="before")
    @classmethod
    def _split(cls, values: Any) -> Any:
        return values and [item for value in values for item in value.split(",")]

    def filter(self) -> Filter:
        if self.metadata is None:
            return self._filter(None)
        value = parse_json(self.metadata.encode(), max_depth=1, field="metadata")
        if not (isinstance(value, dict) and 0 < len(value) <= _MOST_KEYS) or None in value.values():
            raise InvalidError(
                f"metadata must be a JSON object of 1 to {_MOST_KEYS} plain values, "
                'like {"topic": "home"}.',
                field="metadata",
            )
        return self._filter(value)
