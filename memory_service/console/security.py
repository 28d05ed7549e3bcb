"""Protects the console in a browser: security headers, the origin check and the key's cookie."""

from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from memory_service.console.links import link
from memory_service.domain.errors import ForbiddenError

_COOKIE = "memory_console"
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # under no-referrer, our own forms would send Origin: null
    "X-Content-Type-Options": "nosniff",
}


def add_security_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


def check_same_origin(request: Request) -> None:
    """Refuse a form that was sent from another site's page.

    SameSite is not enough: without keys there is no cookie, and another port is the same site.

    Sec-Fetch-Site holds behind a proxy that rewrites Host, but is sent only to HTTPS and localhost.
    """
    headers = request.headers
    if "sec-fetch-site" in headers:
        own = headers["sec-fetch-site"] == "same-origin"
    else:
        own = headers.get("origin", "").partition("://")[2] == headers.get("host")
    if not own:
        raise ForbiddenError("The console takes forms only from its own pages. Nothing changed.")


def read_key_cookie(request: Request) -> str:
    return unquote(request.cookies.get(_COOKIE, ""))


def set_key_cookie(request: Request, response: Response, key: str) -> None:
    """Sign the browser in by storing the key in a cookie.

    The cookie is the key itself, so no process holds a session that could outlive the key.

    Cookies ignore ports; the path keeps this one out of requests to the host's other services.
    """
    https = request.headers.get("origin", request.url.scheme).startswith("https")
    value = quote(key, safe="")
    response.set_cookie(_COOKIE, value, path=link(), secure=https, httponly=True, samesite="strict")


def delete_key_cookie(response: Response) -> None:
    response.delete_cookie(_COOKIE, path=link(), httponly=True, samesite="strict")
