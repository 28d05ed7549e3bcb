"""Serves the stylesheets and the icon, at addresses that change with their content."""

from hashlib import sha256
from importlib.resources import files

from starlette.responses import Response

from memory_service.console.links import link
from memory_service.domain.errors import NotFoundError

_STATIC = files(__package__) / "static"
_TYPES = {"base.css": "text/css", "pages.css": "text/css", "icon.svg": "image/svg+xml"}
_CONTENT = {name: (_STATIC / name).read_bytes() for name in _TYPES}
_FOR_EVER = {"Cache-Control": "public, max-age=31536000, immutable"}


def asset_link(name: str) -> str:
    return link("static", name, v=sha256(_CONTENT[name]).hexdigest()[:10])


def asset(name: str) -> Response:
    if name not in _CONTENT:
        raise NotFoundError("The console has no such file.")
    return Response(_CONTENT[name], media_type=_TYPES[name], headers=_FOR_EVER)
