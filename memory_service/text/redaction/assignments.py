"""Finding credentials by the name beside them, as in `password = ...` or `"api_key": ...`."""

import re
from collections.abc import Iterator

from memory_service.text.redaction.spans import PLACEHOLDER, SensitiveSpan, words_before

_NAME = (
    r"(?:(?P<password>pass(?:word|wd|phrase|code)|(?<=[_.;-])pwd"
    r"|(?:db|pg|sql|redis|smtp|mail|ftp|ssh|admin|root|user|auth)[_.-]?pass)"
    r"|(?P<api_key>(?:api|access|secret|private|account|auth|signing|encryption|master)"
    r"\\?[ _-]?key)"
    r"|(?P<secret>secret)"
    r"|(?P<token>token))"
)
_HINTS = ("pass", "pwd", "key", "secret", "token")
_KINDS = ("password", "api_key", "secret", "token")

_KEY = re.compile(rf"{_NAME}s?$", re.IGNORECASE)
_ASSIGNMENT = re.compile(
    rf"""{_NAME}(?:\\?["']\]?|\*\*|`)?"""
    r"(?P<sign>(?:: ?str)?[ \t]{0,40}+(?::=|=>|=(?!=)|:(?!:)|：)(?:\*\*(?= ))?[ \t]{0,40}+"
    r"|(?: for [\w .@-]{1,40}?)? (?:is|was):? | )"
    r"""(?=(?P<quote>\\?["'`])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\\\n]))++)(?P=quote)"""
    r"""|(?P<bare>[^\s"'`\\]{1,128}+))""",
    re.IGNORECASE,
)
_AUTHORIZATION = re.compile(
    r"""(?:bearer|authorization\\?["']?[:= ] ?\\?["']?(?:basic|token)) ([\w.~+/-]{8,}+=*)""",
    re.IGNORECASE | re.ASCII,
)

# Names of tokens that open nothing.
_CURSOR = re.compile(r"(?:page|next|continuation|sync|cancellation|[be]os|pad)[_-]?$", re.I)
# What documentation and templates put where the secret would be.
_STAND_IN = re.compile(
    r"\$\{.*|\$\(.*|\$[A-Za-z_]+|\{.*\}|\{\{.*|<.*>|<[A-Za-z_-]+|\[.*\]|%\(?\w*\)?s|%\w+%"
    r"|[xX]{3,}|[*.•…_-]+|.*\.\.\.|(?i:(?:your|insert|enter|replace)[a-z _-]*)"
)
_CODE = re.compile(r"[(\[{<]|[$@!&*]?[A-Za-z_][\w$]*+(?:[(\[<]|\??\.[A-Za-z_]|->|::)")
# An unquoted value ends at a space, or at the next pair of a query or a connection string.
_BARE = re.compile(r"""(?:[^\s"'`\\&;,，。]|[&;,](?![\w-]{1,40}(?: \w{1,20})?=))*+""")
_NOT_A_VALUE = re.compile(
    r"pass|pwd|secret|token|^(?:string|boolean|integer|number|object|varchar|optional|required"
    r"|undefined|unknown|hidden|redacted|incorrect|invalid)$",
    re.IGNORECASE,
)


def assigned_secrets(text: str) -> Iterator[SensitiveSpan]:
    """Find values that are assigned to a secret's name, and authorization headers' tokens."""
    lowered = text.lower()
    if any(hint in lowered for hint in _HINTS):
        position = 0
        while match := _ASSIGNMENT.search(text, position):
            span = _assigned(match)
            position = span.end if span else match.end()
            if span:
                yield span
    if "bearer" in lowered or "authorization" in lowered:
        for match in _AUTHORIZATION.finditer(text):
            if _is_random(match[1].rstrip(".")):
                yield SensitiveSpan(*match.span(1), "token")


def kind_under(key: str, value: str) -> str | None:
    """Return the kind of secret that `value` is when a JSON `key` holds it, or None."""
    match = _KEY.search(key)
    kind = match and _kind(match)
    if match and key.endswith("s") and kind == "token":
        return None  # a tokeniser's output, or a count of it
    return kind if kind and _is_literal_secret(kind, value) else None


def _kind(name: re.Match[str]) -> str | None:
    kind = next(kind for kind in _KINDS if name[kind])
    return (
        None
        if kind == "token" and _CURSOR.search(words_before(name.string, name.start()))
        else kind
    )


def _assigned(match: re.Match[str]) -> SensitiveSpan | None:
    kind = _kind(match)
    is_flag = words_before(match.string, match.start()).rpartition(" ")[2].startswith("--")
    if kind is None or (match["sign"] == " " and not is_flag):
        return None
    if match["quote"]:
        # In `input("Password: ")` the quote closes a string, and what follows it is code.
        found = _is_literal_secret(kind, match["quoted"]) and match["quoted"][0] not in " ),"
        return SensitiveSpan(*match.span("quoted"), kind) if found else None
    # Only its start is judged, so that a long run of near misses is not read again for each.
    start, limit = match.span("bare")
    value = _bare_value(match.string, start, limit)
    if _CODE.match(value) or not _is_literal_secret(kind, value):
        return None
    if not (
        _is_random(value) or _is_setting(match, SensitiveSpan(start, start + len(value), kind))
    ):
        return None
    return SensitiveSpan(
        start, start + len(_bare_value(match.string, start, len(match.string))), kind
    )


def _bare_value(text: str, start: int, limit: int) -> str:
    match = _BARE.match(text, start, limit)
    return match[0].rstrip(".,;:)}") if match else ""


def _is_literal_secret(kind: str, value: str) -> bool:
    if not value.strip() or PLACEHOLDER.match(value) or _STAND_IN.fullmatch(value):
        return False
    if kind == "password":
        return True
    return len(value) >= 8 and " " not in value and (kind != "token" or _is_random(value))


def _is_random(value: str) -> bool:
    """Say whether a value looks random, unlike a word or a variable's name."""
    if len(value) < 6 or not value.isascii() or _STAND_IN.fullmatch(value):
        return False
    capitals = sum(map(str.isupper, value))
    return (
        bool(re.search(r"\d|[!@#$%^&*+=~].", value.strip("*"))) or 0.3 < capitals / len(value) < 0.7
    )


def _is_setting(match: re.Match[str], span: SensitiveSpan) -> bool:
    """Say whether a plain word ends a line of configuration, and is not a variable in code."""
    value, sign = match.string[span.start : span.end], match["sign"]
    following = match.string[span.end : span.end + 1]
    if len(value) < 6 or not value.isascii() or _NOT_A_VALUE.search(value):
        return False
    if sign in ("=", " "):
        return following not in (",", ")")
    return sign.strip() == ":" and span.kind == "password" and following in ("", "\n", "\r", "\\")
