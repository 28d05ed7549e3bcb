"""Finding passwords in SQL statements, and in the arguments of calls in code."""

import re
from collections.abc import Iterator

from memory_service.text.redaction import names, values
from memory_service.text.redaction.spans import SensitiveSpan, folded

_STATEMENT = re.compile(
    r"\b(?:(?:create|alter)\s+(?:or replace\s+)?(?:user|role|login|(?:public )?database link)\s+"
    r"(?:if (?:not )?exists )?\S{1,100}\s+(?=with|identified|password|login|encrypted|superuser"
    r"|create|no[a-z]|connect|for |default|valid|inherit|replication)"
    r"|grant\s[^;]{1,200}?\bto\s+\S{1,100}\s+(?=identified)|set\s+(?=password\s*(?:for |=)))"
    r"[^;]{0,400}"
)
_SQL_PASSWORD = re.compile(
    r"(?:identified\s+(?:with\s+\S{1,40}\s+)?by\s+(?:password\s+)?|(?<=' )replace\s+(?=['\"])"
    r"|password(?:\s+for\s+\S{1,100})?(?: *+=\s*+| ++)(?:[ne](?='))?(?=['\"]))"
    rf"(?:{values.QUOTED}|(?P<bare>[^\s;'\"`(),]++))"
)
# These say enough without a statement's start.
_SQL_FRAGMENT = re.compile(
    rf"(?:IDENTIFIED\s+(?:WITH\s+\S{{1,40}}\s+)?BY\s+"
    r"|(?<!\bis )(?<!\bare )(?<!\bbe )(?<!ly )identified by (?='[^\s']{0,40}\d)"
    r"|(?:WITH|ENCRYPTED) PASSWORD\s+|\bPASSWORD\()"
    rf"{values.QUOTED}"
)
_AFTER_BARE = re.compile(r";|\s+(?:DEFAULT|ACCOUNT|QUOTA|PROFILE|TEMPORARY|USING|CONTAINER)\b")
_INSERT = re.compile(r"insert\s+into\s+\S{1,80}?\s*\(([^()]{1,500})\)\s*values\s*")
_ROW = re.compile(r"\s*+,?\s*+\(")
_CELL = re.compile(rf"\s*+(?:{values.QUOTED}|(?P<bare>[^,()'\"]++(?:\([^()]*+\))?))\s*+[,)]")

_STRING_ENDS_CALL = re.compile(r"""["']\s*+\)""")
# define("DB_PASSWORD", "x"), headers.set("X-Api-Key", "x"), and a default after a variable's name.
_NAME_THEN_VALUE = re.compile(rf"""\(\s*+["'](?P<name>[\w.-]{{3,60}})["'], ?{values.QUOTED}\s*\)""")
_SETTER = re.compile(rf"\b(?:set|with)_?(?P<name>\w{{3,40}})\({values.QUOTED}\)")
_USER_THEN_PASSWORD = re.compile(
    r"(?:(?:auth ?= ?|[Aa]uth|[Ll]ogin|[Cc]redentials?)\(|getConnection\([^,\n]{1,200}+, ?)"
    rf"""["'][^"'\n]{{1,80}}["'], ?{values.QUOTED}\)"""
)


def sql_passwords(text: str) -> Iterator[SensitiveSpan]:
    """Find the passwords that statements give to users, and those in inserted rows."""
    lowered = folded(text)
    if "insert" in lowered:
        yield from _inserted(text, lowered)
    if "identified" not in lowered and "password" not in lowered:
        return
    matches = list(_SQL_FRAGMENT.finditer(text))
    for statement in _STATEMENT.finditer(lowered):
        matches += _SQL_PASSWORD.finditer(lowered, statement.start(), statement.end() + 200)
    for match in matches:
        start, end = values.value_span(match)
        value = text[start:end]
        if match.groupdict().get("bare") and not _is_bare_password(text, match):
            continue
        if values.is_literal(value) and value[0] not in " ,)]":  # or the quote closed a string
            yield SensitiveSpan(start, end, "password")


def call_secrets(text: str) -> Iterator[SensitiveSpan]:
    """Find secrets that are passed to a function beside their name or their user."""
    if not _STRING_ENDS_CALL.search(text):
        return
    for pattern in (_NAME_THEN_VALUE, _SETTER):
        for match in pattern.finditer(text):
            start, end = values.value_span(match)
            name, value = match["name"], text[start:end]
            # A pair in lower case is as often two names of fields.
            is_pair_of_names = pattern is _NAME_THEN_VALUE and not name.isupper()
            if is_pair_of_names and (not re.search(r"\d", value) or name.lower() in value.lower()):
                continue
            if kind := names.kind_under(name, value):
                yield SensitiveSpan(start, end, kind)
    for match in _USER_THEN_PASSWORD.finditer(text):
        start, end = values.value_span(match)
        if names.kind_under("password", text[start:end]):
            yield SensitiveSpan(start, end, "password")


def _is_bare_password(text: str, match: re.Match[str]) -> bool:
    """Tell Oracle's unquoted password from a keyword, and from a sentence about users."""
    value = text[slice(*match.span("bare"))]
    if values.is_technical(value) or match["bare"] in ("random", "values"):
        return False
    if text.startswith("IDENTIFIED", match.start()) and _AFTER_BARE.match(text, match.end()):
        return True
    return values.is_random(value)


def _inserted(text: str, lowered: str) -> Iterator[SensitiveSpan]:
    position = 0
    while insert := _INSERT.search(lowered, position):
        columns = [column.strip(' \n`"[]') for column in insert[1].split(",")]
        position = insert.end()
        while row := _ROW.match(text, position):
            position = row.end()
            for column in columns:
                if not (cell := _CELL.match(text, position)):
                    break
                position, (start, end) = cell.end(), values.value_span(cell)
                if not cell["bare"] and (kind := names.kind_under(column, text[start:end])):
                    yield SensitiveSpan(start, end, kind)
