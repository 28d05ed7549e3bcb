"""The filter that recall, the context, the list of memories and forgetting share."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, SkipValidation, field_validator

from memory_service.api.fields import Instant, Name, Paging, StrictRequest
from memory_service.domain.filter import Filter
from memory_service.domain.memory import KINDS, Kind, Role
from memory_service.domain.metadata import MOST_CHOICES, MOST_KEYS, Wanted, read_conditions
from memory_service.text.unicode import storable
from memory_service.web.json_requests import parse_json

SearchText = Annotated[str, Field(min_length=1, max_length=1000), AfterValidator(storable)]

_Value = str | bool | int | float
_Choices = Annotated[list[_Value], Field(min_length=1, max_length=MOST_CHOICES)]
_Range = Annotated[dict[Literal["gt", "gte", "lt", "lte"], float | str], Field(min_length=1)]
# This describes the field in the spec. `read_conditions` checks it, with plainer errors.
_Metadata = SkipValidation[
    Annotated[dict[str, _Value | _Choices | _Range], Field(min_length=1, max_length=MOST_KEYS)]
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
    q: SearchText | None = None
    """Only memories whose text holds this string, ignoring case."""

    def _filter(self, metadata: Mapping[str, Wanted]) -> Filter:
        return Filter(
            session=self.session,
            exclude_session=self.exclude_session,
            agent=self.agent,
            kinds=tuple(self.kinds or KINDS),
            roles=tuple(self.roles) if self.roles else None,
            memory=self.memory,
            since=self.since,
            until=self.until,
            metadata=metadata,
            text=self.q,
        )


class FilterBody(_FilterFields):
    """Every field that is given must hold. An empty value is refused."""

    metadata: _Metadata | None = None
    """For each key: a value, a list of values of which any will do, or a range of numbers or times.

    A stored list matches by any of its items, and `trip.city` reaches a nested value.
    """

    def filter(self) -> Filter:
        if self.metadata is None:
            return self._filter({})
        return self._filter(read_conditions(self.metadata, "filter.metadata"))


class FilterQuery(_FilterFields, Paging):
    """A filter and paging in a query string."""

    metadata: str | None = None
    """A JSON object, as in recall's filter."""
    order: Literal["asc", "desc"] = "asc"
    """`desc` gives the last written first."""

    @field_validator("kinds", "roles", mode="before")
    @classmethod
    def _split(cls, values: Any) -> Any:
        return values and [item for value in values for item in value.split(",")]

    def filter(self) -> Filter:
        if self.metadata is None:
            return self._filter({})
        given = parse_json(self.metadata.encode(), max_depth=8, field="metadata")
        return self._filter(read_conditions(given, "metadata"))
