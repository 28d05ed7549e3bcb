"""Finding credentials in HTTP's `Authorization` and `Cookie` headers."""

import re
from collections.abc import Iterator

from memory_service.text.redaction import values
from memory_service.text.redaction.spans import SensitiveSpan, folded

# Between a header's name and its value, on the wire, in a mapping, in a call or in a setting.
_THEN = r"""["']?\]?(?: ?[:=] ?|, ?(?=["'])| )["']?"""
_AUTHORIZATION = re.compile(
    rf"(?:(?P<known>bearer |authorization{_THEN}(?:basic|token) )"
    rf"|authorization{_THEN}(?:(?!bearer )[a-z][a-z-]{{1,15}} )?)(?P<value>[\w.~+/-]{{8,}}+=*)",
    re.ASCII,
)
_COOKIES = re.compile(rf"(?:cookies?{_THEN}| -b ?[\"']?)(?=[\w.%-]{{1,100}}+=)")
_COOKIE = re.compile(
    rf"""(?P<name>[\w.%-]{{1,100}}+)(?:=(?P<quote>"(?=[^\s"]++"))?"""
    rf"""(?P<value>[^\s;,"'`\\{values.ENDS_VALUE}]*+)(?(quote)"))?(?P<more>; ?)?"""
)
_COOKIE_MAPPING = re.compile(r"""[Cc]ookies["']?\s*+[:=]\s*+\{([^{}]*+)\}""")
_MAPPED_COOKIE = re.compile(rf"""["'](?P<name>[\w.%-]{{1,100}}+)["']:\s*+{values.QUOTED}""")
_SIGNS_IN = re.compile(r"sess|sid(?![a-z])|auth|token|jwt|login|logged|remember|[cx]srf")
_HARMLESS = re.compile(r"domain|path|expires|_ga.*|_gid|_fbp|.*consent.*|tz|timezone")


def authorization_tokens(text: str) -> Iterator[SensitiveSpan]:
    """Find the credentials of any authorization scheme, and bearer tokens anywhere."""
    lowered = folded(text)
    if "bearer" not in lowered and "authorization" not in lowered:
        return
    for match in _AUTHORIZATION.finditer(lowered):
        start, end = match.span("value")
        value = text[start:end].rstrip(".")
        if values.is_random(value) if match["known"] else values.is_generated(value):
            yield SensitiveSpan(start, end, "token")


def cookies(text: str) -> Iterator[SensitiveSpan]:
    """Find the cookies in a header that could sign someone in. Preferences are left."""
    lowered, position = folded(text), 0
    if "cookie" not in lowered and "curl" not in lowered:
        return
    while header := _COOKIES.search(lowered, position):
        position = header.end()
        while cookie := _COOKIE.match(text, position):
            position = cookie.end()
            if cookie["value"] and _signs_in(cookie["name"], cookie["value"]):
                yield SensitiveSpan(*cookie.span("value"), "token")
            if not cookie["more"]:
                break


def mapped_cookies(text: str) -> Iterator[SensitiveSpan]:
    """Find the same in a mapping: `cookies={"session": "..."}`."""
    for mapping in _COOKIE_MAPPING.finditer(text) if "ookies" in text else ():
        for cookie in _MAPPED_COOKIE.finditer(text, *mapping.span(1)):
            start, end = values.value_span(cookie)
            if _signs_in(cookie["name"], text[start:end]):
                yield SensitiveSpan(start, end, "token")


def _signs_in(name: str, value: str) -> bool:
    name = name.lower()
    if _HARMLESS.fullmatch(name) or not values.is_literal(value) or values.is_description(value):
        return False
    return (len(value) >= 6 and bool(_SIGNS_IN.search(name))) or values.is_generated(value)
