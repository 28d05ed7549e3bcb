"""The memory tools, for a model to call."""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any, Literal

from memory_service.client.binding import listing, operation
from memory_service.client.calls import Call
from memory_service.client.results import Json
from memory_service.client.routes import Routes, json_body, segment


class Tools(Routes):
    @listing
    def tools(self, *, format: Literal["openai", "anthropic"] = "openai") -> Call[Json]:
        """The schemas of the tools that this key may call."""
        return Call("GET", "/v1/tools", dict, {"format": format})

    @operation
    def call_tool(
        self, name: str, arguments: Mapping[str, Any] | str, *, session: str | None = None
    ) -> Call[str]:
        """The result to give the model. If the call is refused, give it the error's `detail`."""
        body = json_body(arguments=arguments, session=session)
        path = self._path("tools", segment(name, "name"))
        return Call("POST", path, itemgetter("content"), body=body)
