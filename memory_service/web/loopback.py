"""Keeping a service with no key to this machine's own programs, and away from web pages."""

from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers

from memory_service.domain.errors import ForbiddenError


def is_loopback(host: str | None) -> bool:
    """Say whether a host's name or address means this machine."""
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def check_local(headers: Headers, origins: Collection[str]) -> None:
    """Refuse a request that names another host, or that comes from another site's page.

    The Host check stops DNS rebinding, and the Origin check stops cross-site requests. Pages at
    `origins` are let through, each by its exact name: `*` stands for none.
    """
    host, port = _address(f"//{headers.get('host', '')}")
    if not is_loopback(host):
        raise ForbiddenError(
            "Without a key, the service answers only as localhost. Set MEMORY_API_KEY to reach it "
            "by another name.",
            field="Host",
        )
    if "origin" in headers and headers["origin"] not in origins:
        origin, origin_port = _address(headers["origin"])
        if not is_loopback(origin) or origin_port != port:
            raise ForbiddenError(
                "Without a key, the service refuses requests from other sites' pages, unless "
                "MEMORY_CORS_ORIGINS names them.",
                field="Origin",
            )


def _address(url: str) -> tuple[str | None, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname, parts.port
    except ValueError:
        return None, None
