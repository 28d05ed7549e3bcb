"""The HTTP application: every transport, behind the same guard."""

from typing import Any

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from memory_service import __version__
from memory_service.api.routers import ROUTERS
from memory_service.chat_api import routes as chat_api
from memory_service.console.routers import CONSOLE
from memory_service.mcp import http as mcp
from memory_service.service.services import Services
from memory_service.settings import Settings
from memory_service.web import problems
from memory_service.web.guard import Guard
from memory_service.web.request_log import RequestLog
from memory_service.web.root_path import RootPath


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Return the spec, with what the guard and the error handlers add to every route."""
        if self.openapi_schema is None:
            _describe_errors_and_keys(super().openapi())
        return super().openapi()


def create_app(services: Services, settings: Settings) -> FastAPI:
    """Build the application, with its routes, error handlers and middleware."""
    app = _App(
        title="memory-service",
        summary="Long-term memory for any agent.",
        version=__version__,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.services, app.state.settings = services, settings
    for router in (*ROUTERS, *CONSOLE, chat_api.router, mcp.router):
        app.include_router(router)
    problems.install(app)
    app.add_middleware(Guard, keys=services.keys, max_request_bytes=settings.max_request_bytes)
    app.add_middleware(RequestLog)
    if settings.cors_origins:  # outside the rest: a preflight has no key, and errors need headers
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
            allow_private_network=True,
        )
    if settings.root_path:
        app.add_middleware(RootPath, prefix=settings.root_path)
    return app


def _describe_errors_and_keys(spec: dict[str, Any]) -> None:
    schemas = spec["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    schemas["Problem"] = problems.Problem.model_json_schema()
    spec["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    spec["security"] = [{"key": []}, {}]
    content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for operations in spec["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"].setdefault(
                "default", {"description": "An error.", "content": content}
            )
