"""The names that secrets go by, and whether a value under such a name is a secret.

The patterns here are in lower case, and are matched against `folded` text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_service.text.redaction import values
from memory_service.text.redaction.spans import folded, words_before

# "Password" in other languages, with the endings that say "my" or "the".
_FOREIGN_PASSWORD = (
    r"passwort|kennwort|contrase[ñn]a|mot[ _]de[ _]passe|senha|palavra-passe|wachtwoord"
    r"|l[öo]senord(?:et)?|passord(?:et)?|adgangskoden?|salasana(?:ni)?|has[łl]o|heslo"
    r"|jelsz(?:ó|avam)|[şs]ifre(?:si|m)?|пароль|парола|лозинка|mật khẩu|kata sandi|รหัสผ่าน"
    r"|كلمة (?:المرور|السر)|رمز عبور|סיסמ[הא]|पासवर्ड|密码|密碼|口令|パスワード|暗証番号"
    r"|비밀번호|비번|패스워드|parolă|slaptažodis|lozinka|geslo|parool|contrasenya|kata laluan"
)
_NAME = re.compile(
    r"(?:(?P<password>pass(?:word|wd|phrase|code)|(?<=[_.;-])pwd"
    r"|(?:db|pg|sql|redis|smtp|mail|ftp|ssh|admin|root|user|auth|become|require|store|key)"
    r"[_.-]?pass(?![a-z])"
    rf"|masterauth|keymaterial|{_FOREIGN_PASSWORD})"
    r"|(?P<api_key>(?:api|access|secret|private|account|auth|signing|encryption|master|shared"
    r"|subscription)\\?[ _-]?key(?:_base)?|(?<=\.)(?:api|access|secret)\.key"
    r"|client-key-data|api-schlüssel|密钥|密鑰|apiキー)"
    r"|(?P<secret>secret)"
    r"|(?P<token>token|токен|令牌|トークン|토큰)"
    # These also name other things, so their value must look like a secret.
    r"|(?:(?<![^\W_])|(?<=\\n))(?:(?P<maybe_password>pass|pwd?|psk|mdp|clave|parola|κωδικ[όο][ςσ])"
    r"|(?P<maybe_token>auth|credentials?)|(?<=[_-])(?P<maybe_api_key>key)|(?P<pin>pin))"
    r"(?!(?!s\b)[a-z]))"
    r"(?:(?:[_.-](?:prod(?:uction)?|dev|staging|test|live|confirm(?:ation)?)|_?[12])\b)?"
)
# Every name has one of these in it. Looking for them first is many times faster than `_NAME`.
_HINT = re.compile(
    rf"pass|pw|psk|key|secret|token|auth|credential|mdp|clave|parola|κωδικ|schlüssel|キー|pin\b|{_FOREIGN_PASSWORD}"
    r"|密钥|密鑰|токен|令牌|トークン|토큰"
)
_PASSWORD_WORD = re.compile(rf"pass(?:word|phrase|code)|{_FOREIGN_PASSWORD}|парол")

# What comes before a name that opens nothing: a page's token, a public key, a boarding pass.
_OPENS_NOTHING = {
    "token": r"page|next|continuation|sync|cancellation|[be]os|pad|publickey|unexpected|request",
    "secret": r"existing|pull|tls|\d{12}:",  # the name of one in Kubernetes or AWS
    "maybe_password": r"boarding|bus|day|season|ski|mountain|render|first|second|palabra",
    "maybe_api_key": r"pub|public|publishable|site|host|gpg|cache|primary|foreign|partition|sort"
    r"|row|object|s3|file|idempotency|websocket|dedupe?|routing|project|issue|lock|test",
}
_BEFORE = {group: re.compile(rf"(?:{words})[ _-]?$") for group, words in _OPENS_NOTHING.items()}
_SWITCH = re.compile(r"--(?:no|ask|use|prompt)-$")  # such a flag takes no value
_PSQL_VARIABLE = re.compile(r"""(?i:password) :(["'])[a-z_]+\1""")
_AFTER_USER = re.compile(r"""(?:user(?:name)?|usuario|login)["']? ?[:=]""")
# A name such as `forgot_password` is that of a button, a page or a message.
_ACTION = re.compile(
    r"(?<![a-z])(?:forgot(?:ten)?|change|reset|update|recover|show|hide|enter|invalid|wrong"
    r"|incorrect|weak|missing|empty|label|hint|title|errors?|msg|btn|button"
    r"|save|remember|no|generate|set|copy|toggle|create|edit|view|lost)[_.-]?(?:your[_.-]?)?$"
)
_LENGTH = re.compile(r"\b(?:characters|letters|digits)\b")
_SENTENCE = re.compile(
    r"[.?!:…。？]$|\b(?:must|should|is|are|your|please|least|too|not|cannot|enter)\b| --\w"
)


class SecretName(NamedTuple):
    """A secret's name as it was found. `whole` has its prefix too, such as `DB_`.

    If it is not `certain`, it may name something else, and its value has to look like a secret.
    """

    kind: str
    whole: str
    certain: bool
    start: int
    end: int
    is_pin: bool


def secret_names(text: str) -> Iterator[SecretName]:
    """Find the names of secrets in a text."""
    lowered, done = folded(text), 0
    for hint in _HINT.finditer(lowered):
        if hint.start() < done:
            continue
        match = _NAME.search(lowered, max(done, hint.start() - 14), hint.end() + 30)
        if match and match.start() <= hint.start():
            done = match.end()
            if name := _read_name(text, match):
                yield name


def kind_under(key: str, value: str) -> str | None:
    """Return the kind of secret that `value` is when `key` holds it, or None."""
    key = key[-60:]
    for name in secret_names(key):
        # "tokens" are a tokeniser's output, or a count of it.
        is_plural = key[name.end :] == "s" and name.kind != "token"
        if (name.end == len(key) or is_plural) and is_secret(name, value):
            return name.kind
    return None


def _read_name(text: str, match: re.Match[str]) -> SecretName | None:
    group = str(match.lastgroup)
    start, end = match.span(group)
    before = words_before(match.string, start)
    if _SWITCH.search(before) or (group in _BEFORE and _BEFORE[group].search(before)):
        return None
    if _PSQL_VARIABLE.match(text, start):
        return None
    whole = re.split(r"\\[nrt]|[^\w.-]", words_before(text, start))[-1] + text[start:end]
    if group == "maybe_api_key" and not (whole.isupper() or whole[:2].lower() == "x-"):
        return None  # outside the environment and headers, most keys are ids
    if group == "password":
        certain = not _ACTION.search(before)
    elif group == "maybe_password":
        certain = bool(_AFTER_USER.search(before))
    else:
        certain = not group.startswith("maybe_")
    kind = "password" if group == "pin" else group.removeprefix("maybe_")
    return SecretName(kind, whole, certain, start, match.end(), is_pin=group == "pin")


def is_secret(name: SecretName, value: str) -> bool:
    """Say whether a value that is known to belong to this name is a secret."""
    if not values.is_literal(value) or values.is_description(value):
        return False
    if name.is_pin:
        return value.isdecimal() and 4 <= len(value) <= 8
    if name.kind == "password":
        return (name.certain or values.is_random(value)) and not _is_label(name, value)
    if not name.certain:
        return values.is_generated(value)
    if " " in value or _is_label(name, value):
        return False
    if name.kind == "token":
        return len(value) >= 8 and values.is_random(value)
    return len(value) >= 8 or _is_password_like(value)


def _is_label(name: SecretName, value: str) -> bool:
    """Say whether a value is text about a password, as in a file of translations."""
    lowered = folded(value)
    if _PASSWORD_WORD.fullmatch(lowered.strip(" :：*")) or _repeats_name(name, value):
        return True
    if re.search(f"[{values.ENDS_VALUE}]", value) and _PASSWORD_WORD.search(lowered):
        return True
    words = value.split()
    if len(words) < 2 or any(map(_is_password_like, words)):
        return False
    # A passphrase is words too, so it takes two signs of a label to leave one.
    signs = (
        not value[0].islower(),
        bool(_PASSWORD_WORD.search(lowered) or _LENGTH.search(lowered)),
        bool(_SENTENCE.search(lowered)) and "phrase" not in name.whole.lower(),
    )
    return sum(signs) >= 2


def _is_password_like(word: str) -> bool:
    return values.is_random(word) and bool(re.search(r"[^\W\d]\d", word))


def _repeats_name(name: SecretName, value: str) -> bool:
    """Say whether a value ends with its own name, as a constant or a route does."""
    letters, own = (re.sub(r"[\W_]", "", each).lower() for each in (value, name.whole))
    return letters == own or (letters.endswith(own) and not name.whole.isalpha())
