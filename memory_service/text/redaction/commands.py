"""Finding passwords on command lines.

A short flag means something else to each program: `-p` is a password to `sshpass`, and a port to
`ssh`. So only the programs in `_PROGRAMS` are read. Long flags such as `--password` mean the same
everywhere, and are found by `assignments`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from memory_service.text.redaction import values
from memory_service.text.redaction.spans import SensitiveSpan, words_before

_AFTER_COLON = r"[^:]*:(.+)|(.{16,}):"  # with no password, the user's name is an API key


@dataclass(frozen=True, slots=True)
class _Program:
    """How some programs take a password. `names` is a pattern, and may include a subcommand.

    The password is the value of one of `flags`, is joined to the flag `joined`, or is the argument
    numbered `position` among those that are not flags. `inside` picks it out of that value.
    """

    names: str
    flags: str = ""
    joined: str = ""
    position: int | None = None
    inside: str = "(.+)"
    kind: str = "password"
    runs_another: bool = False


_PROGRAMS = (
    _Program("curl", "-u --user -U --proxy-user", inside=_AFTER_COLON),
    _Program("curl", "--oauth2-bearer", kind="token"),
    _Program("https?|xh", "-a --auth", inside=_AFTER_COLON),
    _Program("etcdctl", "--user", inside=_AFTER_COLON),
    _Program("ab", "-A -P", inside=_AFTER_COLON),
    _Program("lftp", "-u", inside="[^,]*,(.+)"),
    _Program("smbclient|rpcclient", "-U --user", inside="[^%]*%(.+)"),
    # To MySQL, `-p shop` asks for the password and opens the database `shop`.
    _Program(
        r"mysql(?:dump|admin|import|check|show|pump|binlog|sh)?|mariadb(?:-\w{1,9})?", joined="-p"
    ),
    _Program("mysqladmin", "password"),
    _Program("7z[ar]?|rar|unrar", joined="-p"),
    _Program("sshpass", "-p", joined="-p", runs_another=True),
    _Program("(?:docker|podman|buildah|nerdctl|skopeo|oras|registry|acr|az|oc|cf) login", "-p"),
    _Program("mongo(?:sh|dump|restore|export|import|stat|top)?|cqlsh|cypher-shell", "-p"),
    _Program("twine upload|rabbitmqadmin|ncftp(?:get|put)?|rdesktop|beeline", "-p"),
    _Program("(?:redis|valkey|keydb)-(?:cli|benchmark)", "-a --pass AUTH"),
    _Program("sqlcmd|bcp|osql|isql|tsql|ipmitool|mosquitto_(?:pub|sub)|zip|unzip", "-P"),
    _Program("ldap(?:search|add|modify|delete|passwd|whoami)", "-w"),
    _Program("snmp(?:walk|get|set|bulkwalk)", "-A -X"),
    _Program("ssh-keygen", "-N -P"),
    _Program("plink|pscp|putty", "-pw"),
    _Program("keytool|jarsigner", "-storepass -keypass -new"),
    _Program("keytool", "-srcstorepass -deststorepass -srckeypass -destkeypass"),
    _Program("openssl", "-pass -passin -passout -password", inside="pass:(.+)"),
    _Program("openssl (?:enc|aes-[\\w-]{3,9})", "-k -K"),
    _Program("nmcli", "password wifi-sec.psk"),
    _Program("xfreerdp3?", joined="/p:"),
    _Program("gh secret set", "-b --body", kind="secret"),
    _Program("sqlplus|expdp|impdp|sqlldr", position=0, inside=r"\w+/(.+?)(?:@[^@]+)?"),
    _Program("rabbitmqctl (?:add_user|change_password)|wpa_passphrase|net user", position=1),
    _Program(r"net use(?= [^\n]{0,100}/user:)(?: [A-Za-z*]:?(?= ))?", position=1),
    _Program(r"htpasswd(?= -\w{0,4}b)", position=-1),
    _Program("mc alias set", position=3),
    _Program("vault login", position=0, inside="([^=]{16,})", kind="token"),
    _Program("ConvertTo-SecureString", "-String", position=0),
)
_MENTION = re.compile(
    rf"(?<![\w.-])(?:{'|'.join(program.names for program in _PROGRAMS)})(?:\.exe)?(?=[ \t])"
)
_OWN_MENTION = {
    program: re.compile(rf"(?:{program.names})(?:\.exe)?(?=[ \t])") for program in _PROGRAMS
}
# After these, a program's name is that of a container, a service or a folder.
_NOT_RUN = re.compile(
    r"(?:--name[ =]|journalctl -u |systemctl [\w-]+ |/(?:etc|lib|log)/"
    r"|\b(?:grep|which|man|logs|start|stop|restart|status|service|install) )$"
)
# A command goes on after a backslash, or on an indented line that starts with a flag.
_WORD = re.compile(
    r"(?:[ \t]++|[\\^`]\r?\n|\r?\n(?=[ \t]{1,20}+--?\w))++"
    rf"""(?P<word>(?:-\w|[^\s"']{{0,80}}[=:%])?(?:"(?![ ,])[^"\n]*+"|'(?![ ,])[^'\n]*+')"""
    rf"""|(?!#\s)(?:[^\s"'`|;&\\{values.ENDS_VALUE}]|\\\S|[&;](?![&\s]))++)"""
)
_LIST_ITEM = re.compile(r"""["']\s*+,\s*+(["'])(?P<word>(?:(?!\1)[^\n\\]|\\.)*+)(?=\1)""")
_LIST_START = re.compile(r"""\[\s*+["']([^"'\n]*+)""")
_PIPED = re.compile(
    rf"\b(?:echo|printf)(?: -[ne])? {values.QUOTED_OR_BARE} ?\| ?(?:sudo )?"
    r"(?:(?P<pair>chpasswd)|(?<=sudo )-S|passwd --stdin|[^\n|]{0,200}--password-stdin)"
)
_REDIS_PROMPT = re.compile(rf":\d{{4,5}}> (?i:auth) (?:\w+ (?=\S))?{values.QUOTED_OR_BARE}")
_NOT_A_PASSWORD = re.compile(
    r"[a-z]{1,3}|flags?|options?|argument|parameter|switch|with|takes|command|[-<>].*"
    r"|[\d.]+(?::\d+)+(?:/tcp|/udp)?"
    r"|/[a-z]+(?::.*)?|\$\{?\w+\}?[:/].*|\$\{\{|KEY"
)

_Place = tuple[int, int]


def command_secrets(text: str) -> Iterator[SensitiveSpan]:
    """Find the passwords that known programs take as arguments or from a pipe."""
    yield from _argument_secrets(text)
    for match in _PIPED.finditer(text) if "|" in text else ():
        inside = _AFTER_COLON if match["pair"] else "(.{4,})"
        yield from _checked(text, _Program("", inside=inside), values.value_span(match))
    for match in _REDIS_PROMPT.finditer(text):
        yield from _checked(text, _Program(""), values.value_span(match))


def _argument_secrets(text: str) -> Iterator[SensitiveSpan]:
    read_to: dict[_Program, int] = {}
    for mention in _MENTION.finditer(text):
        if _NOT_RUN.search(words_before(text, mention.start())):
            continue
        for program, pattern in _OWN_MENTION.items():
            own = pattern.match(text, mention.start())
            if own and own.start() >= read_to.get(program, 0):
                words = _words(text, own.end(), _WORD)
                read_to[program] = words[-1][1] if words else 0
                yield from _secrets(text, program, words)


def argument_list_secrets(text: str) -> Iterator[SensitiveSpan]:
    """Find passwords in a command that is written as a list: `["mysql", "-pX"]`."""
    position = 0
    while start := _LIST_START.search(text, position):
        words = [start.span(1), *_words(text, start.end(), _LIST_ITEM)]
        position = words[-1][1]
        if any(text.startswith("-", word[0]) for word in words):
            yield from _listed_secrets(text, words)


def _listed_secrets(text: str, words: Sequence[_Place]) -> Iterator[SensitiveSpan]:
    said = [text[start:end] for start, end in words]
    for flag, value in zip(said, words[1:], strict=False):
        if re.fullmatch(r"--[\w-]{0,30}(?:password|passphrase|requirepass|token|api-key)", flag):
            yield from _checked(text, _Program(""), value)
    for number in range(min(len(words), 8)):
        rest = " ".join(said[number : number + 3]).removeprefix("/usr/bin/") + " "
        for program, pattern in _OWN_MENTION.items():
            if own := pattern.match(rest):
                yield from _secrets(text, program, words[number + 1 + own[0].count(" ") :])


def _words(text: str, position: int, pattern: re.Pattern[str]) -> list[_Place]:
    """List the places of a command's next words. The bound keeps the time linear."""
    words: list[_Place] = []
    while len(words) < 60 and (word := pattern.match(text, position)):
        words.append(word.span("word"))
        position = word.end()
    return words


def _secrets(text: str, program: _Program, words: Sequence[_Place]) -> Iterator[SensitiveSpan]:
    flags = program.flags.split()
    short = [flag for flag in flags if len(flag) == 2]
    for (start, end), following in zip_longest(words, words[1:]):
        word = text[start:end]
        if word in flags or (re.fullmatch("-[skLSifvrj]{1,4}.", word) and f"-{word[-1]}" in short):
            yield from _checked(text, program, following) if following else ()
        elif word.partition("=")[0] in flags:
            yield from _checked(text, program, (start + word.index("=") + 1, end))
        elif program.joined and word.startswith(program.joined):
            yield from _checked(text, program, (start + len(program.joined), end))
        elif word[:2] in short and not word[2:].isalpha():  # `-kfile` is not `-k file`
            yield from _checked(text, program, (start + 2, end))
        if program.runs_another and not word.startswith("-"):
            return
    if program.position is not None:
        arguments = [place for place in words if text[place[0]] not in "-/<>"]
        if len(arguments) > abs(program.position):
            yield from _checked(text, program, arguments[program.position], by_position=True)


def _checked(
    text: str, program: _Program, place: _Place, *, by_position: bool = False
) -> Iterator[SensitiveSpan]:
    """Yield the password in an argument, unless it is a variable or a word of a sentence."""
    start, end = _unquoted(text, *place)
    found = re.fullmatch(program.inside, text[start:end])
    if not found or not values.is_literal(found[0]):
        return
    first, last = found.span(found.lastindex or 0)
    start, end = _unquoted(text, start + first, start + last)
    if text[end : end + 1] not in ("'", '"'):
        end = start + len(text[start:end].rstrip(".,)"))
    value = text[start:end]
    if by_position and program.inside == "(.+)" and not values.is_random(value):
        return
    if text[start - 1] == " " and values.is_in_sentence(text, start, end):
        return
    if values.is_literal(value) and not _NOT_A_PASSWORD.fullmatch(value):
        yield SensitiveSpan(start, end, program.kind)


def _unquoted(text: str, start: int, end: int) -> _Place:
    is_quoted = end - start >= 2 and text[start] == text[end - 1] and text[start] in "\"'"
    return (start + 1, end - 1) if is_quoted else (start, end)
