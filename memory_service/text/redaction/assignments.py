"""Finding credentials by the name beside them, as in `password = ...` or `"api_key": ...`."""

import re
from collections.abc import Iterator

from memory_service.text.redaction import names, values
from memory_service.text.redaction.names import SecretName
from memory_service.text.redaction.spans import SensitiveSpan, words_before

# What follows the name.
_ASSIGNMENT = re.compile(
    r"""(?:\\?["']\]?|\*\*|`|\[\])?"""
    r"(?P<sign>(?:: ?&?[Ss]tr(?:ing)?)?[ \t]{0,40}+(?::=|=>|=(?!=)|:-|:(?![:?+-])|：)"
    r"(?:\*\*(?= ))?[ \t]{0,40}+(?:[|>][+-]?\r?\n[ \t]{1,40}+)?| )"
    r"""(?=(?P<quote>\\?["'`])(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\\\n]))++)(?P=quote)"""
    r"""|(?P<bare>[^\s"'`\\]{1,128}+))"""
)
# An unquoted value ends at a space, or at the next pair of a query or a connection string.
_BARE = re.compile(
    rf"""(?:[^\s"'`\\&;,{values.ENDS_VALUE}]|[&;,](?![\w-]{{1,40}}(?: \w{{1,20}})?=))*+"""
)
# SQL quotes its strings, so a bare word there is a column or a variable.
_SQL_CLAUSE = re.compile(r"\S (?:SET|WHERE) ")
_VARIABLE = re.compile(r"pass|pwd|secret|token|_key|key_", re.IGNORECASE)
# After these, a space alone assigns: a flag, a Dockerfile, C, Windows, `config set`, and Redis.
_SPACE_ASSIGNS = re.compile(
    r"(?:(?<!\S)--[\w.-]*|(?<=\S )-\w+|(?:\bENV|#define|\bsetx) \w*|\bconfig set \S*)$"
    r"|(?<![^\n])(?:requirepass|masterauth)$"
)
_NOT_ASSIGNED = re.compile(
    r"(?:\s|\sv-[a-z]+):[\w-]+=$"  # a template's bound attribute, which holds code
    r"""| \? ["'][\w-]+["'] : $"""  # a ? "password" : "text"
    r"|\b(?:gcloud|docker|podman) (?:secrets|build|service)[^\n]* --secret[ =]$"  # one's name
)
_TYPE = re.compile(r"(?:[A-Z][a-z]+\d*)*(?:Str|String|Bytes|Array|Buffer)[!?]?")
_PROSE_AFTER_FLAG = re.compile(
    r"options?|arguments?|parameters?|switch|instead|prompt|stdin|[A-Z_]+"
)


def assigned_secrets(text: str) -> Iterator[SensitiveSpan]:
    """Find values that are assigned to a secret's name."""
    done = 0
    for name in names.secret_names(text):
        match = _ASSIGNMENT.match(text, name.end) if name.start >= done else None
        if match and (span := _assigned(text, name, match)):
            done = span.end
            yield span


def _assigned(text: str, name: SecretName, match: re.Match[str]) -> SensitiveSpan | None:
    sign = match["sign"]
    if sign == " " and not _SPACE_ASSIGNS.search(words_before(text, match.start("sign"), 80)):
        return None
    if _NOT_ASSIGNED.search(words_before(text, match.end("sign"), 80)):
        return None
    if match["quote"]:
        start, end = match.span("quoted")
        # In `input("Password: ")` the quote closes a string, and what follows it is code.
        # To a shell, backticks hold a command.
        is_code = text[start] in " ),]" or (match["quote"] == "`" and sign in ("=", " "))
        found = not is_code and names.is_secret(name, text[start:end])
        return SensitiveSpan(start, end, name.kind) if found else None
    # Only its start is judged, so that a long run of near misses is not read again for each.
    start, limit = match.span("bare")
    value = _bare_value(text, start, limit)
    end = start + len(value)
    if _is_code(name, sign, value, text[end : end + 2]) or not names.is_secret(name, value):
        return None
    if sign != "=" and (values.is_technical(value) or values.is_in_sentence(text, start, end)):
        return None
    is_word = not values.is_random(value)
    if (is_word or value[0] in "@:") and _SQL_CLAUSE.search(words_before(text, name.start)):
        return None
    if is_word and not _is_setting(name, sign, value, text[end : end + 1]):
        return None
    return SensitiveSpan(start, start + len(_bare_value(text, start, len(text))), name.kind)


def _is_code(name: SecretName, sign: str, value: str, following: str) -> bool:
    """Say whether a value is an expression or a name, like the class in `token: ApiKeyAuth,`."""
    if name.whole == "--secret" and _VARIABLE.search(value):
        return True  # the name of one that Docker or a cloud keeps
    if values.is_expression(value):
        # In the environment or after a flag, a bracket that is left open is part of a password.
        in_shell = sign == " " or (sign == "=" and name.whole.isupper())
        return not (in_shell and following[:1].isspace() and re.search(r"\w[(\[<]\w*\d", value))
    if sign.strip() == ":" and _TYPE.fullmatch(value):
        return True
    if sign == " = " and re.fullmatch(r"(?:sha\d+|md5|base\d\d)[a-z_]*", value):
        return True
    is_class = sign.strip() == ":" and re.fullmatch(r"_?(?:[A-Z]++[a-z]{2,}+)++[A-Z]?", value)
    return bool(is_class) and following.startswith((",", ";", ")", " |", " ="))


def _bare_value(text: str, start: int, limit: int) -> str:
    match = _BARE.match(text, start, limit)
    return match[0].rstrip(".,;:)}") if match else ""


def _is_setting(name: SecretName, sign: str, value: str, following: str) -> bool:
    """Say whether a plain word ends a line of configuration, and is not a variable in code."""
    in_environment = name.whole.isupper() and value.isalnum() and not value.isupper()
    if len(value) < (4 if in_environment else 6) or value.startswith("-"):
        return False
    if _VARIABLE.search(value) and not in_environment:
        return False
    if sign == " ":
        return following not in (",", ")") and not _PROSE_AFTER_FLAG.fullmatch(value)
    if sign in ("=", ":-"):
        return following not in (",", ")")
    ends_line = following in ("", "\n", "\r", "\\")
    return sign.strip(" \t\r\n|>+-") in (":", "：") and name.kind == "password" and ends_line
