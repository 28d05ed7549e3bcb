"""Builds the console's addresses. They hold ids and numbers, never stored text or a query."""

from urllib.parse import quote, urlencode

from memory_service.web.root_path import root_path

ROOT = "/console"  # for routes; an address that a browser is given comes from `link`


def link(*segments: str, **query: object) -> str:
    """Build an address from path segments and query parameters, under the proxy's prefix.

    An id may hold any printable character but "/". Parameters that are empty are left out.
    """
    path = "/".join([root_path.get() + ROOT, *(quote(segment, safe="") for segment in segments)])
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path
