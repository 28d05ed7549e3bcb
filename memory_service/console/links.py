"""Builds the console's addresses. They hold ids and numbers, never stored text or a query."""

from urllib.parse import quote, urlencode

ROOT = "/console"


def link(*segments: str, **query: object) -> str:
    """Build an address from path segments and query parameters.

    An id may hold any printable character but "/". Parameters that are empty are left out.
    """
    path = "/".join([ROOT, *(quote(segment, safe="") for segment in segments)])
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path
