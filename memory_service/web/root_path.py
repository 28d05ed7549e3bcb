"""Serving under the path prefix that a reverse proxy gives the service."""

import re
from contextvars import ContextVar

from starlette.types import ASGIApp, Receive, Scope, Send

# What a link or a redirect in the answer to this request must begin with.
root_path: ContextVar[str] = ContextVar("root_path", default="")


class RootPath:
    """Middleware that takes the prefix off a request's path, if the proxy has not done so.

    It takes off every repeat, because the router would take off one more, and then serve another
    path than the one that the guard checked.
    """

    def __init__(self, app: ASGIApp, prefix: str) -> None:
        self._app = app
        self._prefix = prefix
        self._leading = re.compile(rf"\A(?:{re.escape(prefix)})+(?:/|\Z)")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            raw = self._leading.sub("/", scope["raw_path"].decode("latin-1")).encode("latin-1")
            path = self._leading.sub("/", scope["path"])
            scope = {**scope, "path": path, "raw_path": raw, "root_path": self._prefix}
            root_path.set(self._prefix)
        await self._app(scope, receive, send)
