"""The client's methods that list and run the memory tools for a model."""

from collections.abc import Mapping
from operator import itemgetter
from typing import Any, Literal

from memory_client.arguments import SpacePaths, json_body, segment
from memory_client.calls import Call
from memory_client.decorators import listing, operation
from memory_client.results import Json


class ToolCalls(SpacePaths):
    @listing
    def tools(self, *, format: Literal["openai", "anthropic"] = "openai") -> Call[Json]:
        """List the schemas of the tools that this key may call."""
        return Call("GET", "/v1/tools", dict, {"format": format})

    @operation
    def call_tool(
        self, name: str, arguments: Mapping[str, Any] | str, *, session: str | None = None
    ) -> Call[str]:
        """Run a tool, and return the result to give the model.

        If the call is refused, give the model the error's `detail`.
        """
        body = json_body(arguments=arguments, session=session)
        path = self._path("tools", segment(name, "name"))
        return Call("POST", path, itemgetter("content"), body=body)
