"""What the three chat APIs have in common, and what each must supply."""

import json
from collections.abc import AsyncIterator, Callable, Mapping
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict

from memory_service.domain.errors import InvalidError
from memory_service.inference.chat import Json

NO_MEMORY = ":no-memory"


class OpenObject(BaseModel):
    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)


class ApiRequest(OpenObject):
    """A chat request. Undeclared fields are passed on only if the owner lists them."""

    model: str = ""
    """One of MEMORY_LLM_MODELS, or else MEMORY_LLM_MODEL. Add `:no-memory` to bypass memory."""
    stream: bool | None = None

    def given(self, *left_out: str) -> Json:
        """Return the declared fields that were given and are not empty, except the model's."""
        names = type(self).model_fields.keys() - {"model", "stream", *left_out}
        fields = self.model_dump(include=names, exclude_unset=True)
        return {name: value for name, value in fields.items() if value not in (None, [])}


class Dialect(Protocol):
    """One request in one API, translated to and from Chat Completions. Making one may block."""

    def fields(self) -> Json:
        """Return the fields to send to the model. This may block."""

    def whole(self, completion: Json) -> Json:
        """Return the answer to a request that is not streamed."""

    def events(self, chunks: AsyncIterator[Json]) -> AsyncIterator[str]:
        """Yield a streamed answer's events. If `chunks` breaks, the last is the API's error."""


def event(body: Mapping[str, Any], name: str | None = None) -> str:
    """Write one server-sent event."""
    data = f"data: {json.dumps(body, separators=(',', ':'))}\n\n"
    return f"event: {name}\n{data}" if name else data


def unsupported(field: str, what: str, advice: str = "Remove it.") -> InvalidError:
    return InvalidError(
        f"{field}: {what} cannot be used through this service. {advice}", field=field
    )


def translated(translate: Callable[[], Json], field: str) -> Json:
    """Translate a request, and blame it for any failure: LiteLLM checks little of what it reads."""
    try:
        fields = translate()
    except Exception as error:
        raise InvalidError(
            f"Part of {field} or of the options beside it is not in the shape that this API "
            f"defines ({type(error).__name__}).",
            field=field,
        ) from None
    if not fields["messages"]:
        raise InvalidError(f"{field} has no message with anything in it.", field=field)
    return fields
