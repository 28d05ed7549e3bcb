"""Renders a template, or redirects, in answer to a console request."""

from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import Annotated, Any

from fastapi import Depends, Request
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.responses import HTMLResponse, RedirectResponse, Response

from memory_service.console import charts, clashes, excerpts, labels
from memory_service.console.assets import asset_link
from memory_service.console.links import link
from memory_service.domain.errors import MemoryServiceError, TemporaryError, UnauthorizedError
from memory_service.domain.text_search import find_span
from memory_service.service.keys import ANYONE
from memory_service.web.root_path import root_path

_templates = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= labels.FILTERS
_templates.globals |= {"link": link, "asset": asset_link, "labels": labels, "charts": charts}
_templates.globals |= {"clashes": clashes, "excerpts": excerpts, "find_span": find_span}


@dataclass(frozen=True, slots=True)
class Responder:
    """Builds the response to one request. Handlers get it through `Respond`."""

    request: Request

    @property
    def address(self) -> str:
        """The path and query as the browser sent them.

        `request.url` is decoded, and so garbles an id that holds a "?".
        """
        path, query = self.request.scope["raw_path"], self.request.scope["query_string"]
        return root_path.get() + str((path + b"?" + query if query else path).decode("latin-1"))

    @property
    def zone(self) -> tzinfo:
        """The time zone of this request's space."""
        zone: tzinfo = getattr(self.request.state, "zone", UTC)
        return zone

    def space_link(self, *segments: str, **query: object) -> str:
        """Build an address within this request's space. Templates call it `at`."""
        return link("spaces", self.request.path_params["space"], *segments, **query)

    def redirect(self, *segments: str, **query: object) -> Response:
        """Redirect to an address within this request's space."""
        return redirect(self.space_link(*segments, **query))

    def page(
        self, template: str, error: MemoryServiceError | None = None, **values: Any
    ) -> Response:
        """Render a template. With `error`, the page shows it and takes its status."""
        request = self.request
        caller = getattr(request.state, "caller", None)
        html = _templates.get_template(f"{template}.html").render(
            at=self.space_link,
            space=request.path_params.get("space"),
            base_url=str(request.base_url).rstrip("/"),
            key=None if caller is ANYONE else caller,
            may_write=caller is not None and not caller.read_only,
            notice=labels.notice(request.query_params),
            zone=self.zone,
            has_llm=request.app.state.services.spaces.has_llm,
            error=error,
            **values,
        )
        response = HTMLResponse(html, error.status if error else 200)
        if isinstance(error, TemporaryError):
            response.headers["Retry-After"] = str(error.retry_after)
        if isinstance(error, UnauthorizedError):
            response.headers["WWW-Authenticate"] = "Bearer"  # RFC 9110 §15.5.2 demands one
        return response


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303)


Respond = Annotated[Responder, Depends()]
