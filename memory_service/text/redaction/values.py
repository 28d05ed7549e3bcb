"""Judging a value by its looks: a secret, a stand-in for one, or an ordinary word."""

import re

from memory_service.text.redaction.spans import PLACEHOLDER

# Scripts that put no space after a value, and typographic punctuation. Either ends a bare value.
ENDS_VALUE = r"«»\u060c\u0e00-\u0e7f\u2010-\u206f\u2e80-\ud7ff\uff00-\uffef"
# A value in quotes, or up to the next space. Read it with `value_span`.
QUOTED = r"""(?:"(?P<double>(?:[^"\\\n]|\\.)*+)"|'(?P<single>(?:[^'\n]|'')*+)')"""
QUOTED_OR_BARE = rf"""(?:{QUOTED}|(?P<bare>[^\s"'`{ENDS_VALUE}]++))"""

# What code, templates and documentation put where the secret would be.
_STAND_INS = (
    r"\\?[$#]\{.*|[\w-]*\$\(.*|`.*`|%\w+%",  # a shell's expansions
    r"\\?\$(?:[A-Za-z_]+(?:[.\[{].*|->\w+)?|[A-Z_][A-Z_\d]*|\d+(?:::\w+)?|env:\w+)",  # variables
    r"\$[a-z_]{0,20}(?:pass|pw|token|key)\w*|os\.environ/\w+",
    r"\{.*\}|\{\{.*|<%.*|@[A-Z_]+@|__[A-Z_]+__|%(?:\(\w*\))?[A-Za-z]|%\w*s",  # templates
    r"[:@&]&?(?:[a-z_]+|\d)",  # a query's parameters
    r"""["'] ?(?:[+.&]|\|\|).*(?:[+.&]|\|\|) ?["']""",  # code between two strings that it joins
    r"<.*>|<[A-Za-z_-]+|.*<[a-z_ -]+>|&(?:lt|#x3C);.*|\[.*\]|\[[a-z]+",  # blanks to fill in
    r"(?:\w{1,8}[_-]){0,2}[xX]{3,}|[*.•…_?:-]+|.*\.\.\.",  # masked or cut short
    r"[A-Z_]*(?:PASS(?:WORD|WD)?|PWD?|_KEY|_TOKEN|_SECRET)",  # a name for it
    r"(?i:(?:your|insert|enter|replace)[a-z _-]*|[a-z_-]+[_-]here|pass(?:word|wd)?|pwd|token)",
    r"(?i:(?:my|the|api|client|user|admin|db|new|auth)[_-](?:password|token|secret|string))",
    r"(?i:api[_-]?key|null)",
    r"(?:[A-Z]+_)*(?:PASSWORD|KEY|TOKEN|SECRET)(?:_[A-Z]+\d?)+",  # a constant
    r"(?:[A-Za-z_]+\??\.)+[A-Za-z_]*(?i:password|secret|token|key)",  # an attribute
)
_STAND_IN = re.compile("|".join(_STAND_INS))
_PATH = re.compile(
    r"(?:~|\.\.?|/(?:bin|dev|etc|home|mnt|opt|root|run|srv|tmp|usr|var|Users))/[\w./-]*"
    r"|[A-Z]:\\.*|[a-z][a-z+]{1,15}://[^@]*"
    r"|(?:\.?/|@[a-z]+/|[a-z-]+/[a-z-]+/)[a-z_-]{3,}(?:[/.][a-z_-]+)*"  # a route, or a vault's path
)
# What a form, a schema, a log or a list of packages says about a password.
_DESCRIPTION = re.compile(
    r"true|false|null|none|string|boolean|integer|number|object|optional|required|undefined"
    r"|n?varchar\d*|(?:var)?binary\d*"
    r"|unknown|hidden|redacted|incorrect|invalid|deleted|expired|erforderlich|falsch|ungültig"
    r"|obligat\w+|obrigat\w+|obbligat\w+|requis|requerid[ao]|incorre\w+|verplicht|wymagane"
    r"|обязател\w+|неверн\w+|confirmation|(?:un)?changed|latest"
    r"|(?:[\w:=]+[|,])*(?:required|nullable|(?:min|max|size)[:=]\d+)(?:[|,][\w:=]+)*"  # its rules
    r"|(?:[~^]|[=<>~]=?)?v?(?:[1-9]?\d\.){1,2}[1-9]?\d(?:-[a-z]+\.?\d*)?"  # a package's version
    r"|\d{4}-\d\d-\d\dT[\d:.+Z-]+",
    re.IGNORECASE,
)
# Words with digits in them that are said about passwords and tokens.
_TECHNICAL = re.compile(
    r"(?:(?:sha|md|aes|rsa|hs|rs|base|utf|pbkdf|argon|wpa|oauth|erc|uuidv)-?"
    r"(?:\d|16|20|32|64|128|256|384|512|721|2048|4096)(?:id)?"
    r"|[bs]crypt|1password|\d{1,4}(?:-\d{1,3})?(?=-[^\W\d]))(?:-[^\W\d]+|-\d{3})*"
    r"|\d\d?-\d{1,3}|v?\d\d?(?:\.\d\d?)+|[\w./-]+\.(?:txt|json|ya?ml|py|js|env|pem|md)",
    re.IGNORECASE,
)
# A call, an index or an attribute. No expression has a letter right after a closing bracket.
_EXPRESSION = re.compile(
    r"(?!.*[)\]][^\W_])(?:[(\[{<]|![a-z]+$|(?:id|type|src)=|[$@!&*]?[A-Za-z_][\w$]*+"
    r"(?P<attribute>\??\.[A-Za-z_][\w$]*+)*(?:[(\[<]|->|::|(?(attribute)(?:[!?]?$|[,;)+])|(?!))))"
)
_MORE_PROSE = re.compile(
    r" (?:an?|the|can|is|are|it|to|in|into|on|by|of|for|and|or|that|you|when|will) "
)
_SLUG = re.compile(r"(?:(?:[a-z]{1,15}\d{0,2}|v?\d{1,4})(?:[_.:/-]|$))++", re.IGNORECASE)


def value_span(match: re.Match[str]) -> tuple[int, int]:
    """Return the place of the value that `QUOTED` or `QUOTED_OR_BARE` matched, without quotes."""
    return match.span(next((g for g in ("double", "single") if match[g] is not None), "bare"))


def is_literal(value: str) -> bool:
    """Say whether a value is the thing itself, and not a variable, a path or a blank to fill in."""
    value = value.strip()
    if not value or PLACEHOLDER.match(value):
        return False
    return not (_STAND_IN.fullmatch(value) or _PATH.fullmatch(value))


def is_expression(value: str) -> bool:
    """Say whether an unquoted value starts like code, such as `getpass()` or `self.token`."""
    return bool(_EXPRESSION.match(value))


def is_description(value: str) -> bool:
    """Say whether a value is a word such as "required" or "string", a version or a time."""
    return len(value) <= 200 and bool(_DESCRIPTION.fullmatch(value))


def is_in_sentence(text: str, start: int, end: int) -> bool:
    """Say whether a plain word is part of a sentence, as in "with zip -P anyone can read it"."""
    word = text[start:end]
    return word.isalpha() and word.islower() and bool(_MORE_PROSE.match(text, end))


def is_technical(value: str) -> bool:
    """Say whether a value is an algorithm's name, a length, a version or a file's name."""
    return len(value) <= 60 and bool(_TECHNICAL.fullmatch(value))


def is_random(value: str) -> bool:
    """Say whether a value looks random, unlike a word or a variable's name."""
    if len(value) < 6 or " " in value or not is_literal(value):
        return False
    if re.search(r"[0-9]|[!@#$%^&*+=~].", value.strip("*")):
        return not re.search(f"[{ENDS_VALUE}]", value)
    return value.isascii() and 0.3 < sum(map(str.isupper, value)) / len(value) < 0.7


def is_generated(value: str) -> bool:
    """Say whether a value looks made by a machine: long, random, and not words joined up."""
    return (
        len(value) >= 16
        and bool(re.fullmatch(r"[\w+/=%:.~|-]+", value, re.ASCII) and re.search("[A-Za-z]", value))
        and is_random(value)
        and not _SLUG.fullmatch(value)
    )
