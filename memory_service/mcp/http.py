"""MCP over streamable HTTP, behind the same guard and keys as every other route."""

from functools import partial

from fastapi import APIRouter, Request, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from memory_service.web.dependencies import ReadAccess, UseCases

router = APIRouter()


class _AsgiResponse(Response):
    """A response that leaves the whole exchange to another ASGI application."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__()
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


@router.post("/v1/spaces/{space}/mcp", include_in_schema=False)
def mcp(request: Request, access: ReadAccess, services: UseCases) -> Response:
    """Answer one MCP request.

    It runs in a thread, so the first call's import does not hold up the event loop.
    """
    from memory_service.mcp.server import Toolbox

    toolbox = Toolbox(
        partial(services.tools.offered, access.caller), partial(services.tools.call, access)
    )
    return _AsgiResponse(
        partial(toolbox.serve_request, request.app.state.settings.max_request_bytes)
    )
