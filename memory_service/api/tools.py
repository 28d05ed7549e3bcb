"""Routes that offer and run the memory tools, for function calling."""

from typing import Annotated, Any, Literal

from fastapi import Path, Query, Request
from pydantic import Field

from memory_service.api.fields import SPACE, Listing, StrictRequest, View, example, make_router
from memory_service.domain.errors import InvalidError
from memory_service.domain.ids import check_id
from memory_service.service.threads import on_thread
from memory_service.web.dependencies import CurrentCaller, ReadAccess, UseCases
from memory_service.web.json_requests import parse_json

router = make_router("Tools", prefix="")


class ToolsQuery(StrictRequest):
    format: Literal["openai", "anthropic"] = "openai"


class ToolCall(StrictRequest):
    model_config = example({"arguments": {"query": "Where does Alex live?"}})

    arguments: dict[str, Any] | str = Field(default_factory=dict)
    """As the model gave them: an object, or a string of JSON."""
    session: str | None = None
    """The conversation whose scratchpad blocks the model may use, beside the space's."""


class ToolResult(View):
    content: str
    """What to give the model as the tool's result."""


@router.get("/v1/tools")
def list_tools(
    options: Annotated[ToolsQuery, Query()], caller: CurrentCaller, services: UseCases
) -> Listing[dict[str, Any]]:
    """List the tools that this key may call, ready for a chat request's `tools`."""
    shape = _for_anthropic if options.format == "anthropic" else _for_openai
    return Listing(items=[shape(**tool) for tool in services.tools.offered(caller)], next=None)


@router.post(SPACE + "/tools/{name}")
async def call_tool(
    name: Annotated[str, Path(examples=["recall"])],
    body: ToolCall,
    request: Request,
    access: ReadAccess,
    services: UseCases,
) -> ToolResult:
    """Carry out one call. An error's `detail` tells the model how to correct it."""
    arguments = body.arguments
    if isinstance(arguments, str):
        depth = request.app.state.settings.max_json_depth
        arguments = await on_thread(
            parse_json, arguments.strip().encode() or b"{}", depth, "arguments"
        )
    if not isinstance(arguments, dict):
        raise InvalidError("arguments must be a JSON object.", field="arguments")
    session = None if body.session is None else check_id(body.session, "session")
    return ToolResult(content=await services.tools.call(access, name, arguments, session))


def _for_openai(**function: Any) -> dict[str, Any]:
    return {"type": "function", "function": function}


def _for_anthropic(parameters: dict[str, Any], **about: Any) -> dict[str, Any]:
    return {**about, "input_schema": parameters}
