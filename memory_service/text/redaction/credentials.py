"""Finding credentials by their own shape."""

import re
from collections.abc import Iterator

from memory_service.text.redaction.spans import WORD_START, SensitiveSpan

_API_KEYS = (
    r"sk-[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek
    r"[sr]k_(?:live|test)_\w{16,}",  # Stripe
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",  # AWS
    r"AIza[\w-]{35,}",  # Google
    r"GOCSPX-[\w-]{20,}",
    r"SG\.[\w-]{22}\.[\w-]{43,}",  # SendGrid
    r"(?:gsk|r8|pcsk|lsv2|whsec|lin_api|sb_secret)_\w{30,}",
    r"(?:xai|pplx|nvapi|tvly)-[\w-]{30,}",
)
_TOKENS = (
    r"gh[pousr]_[A-Za-z0-9]{30,}",  # GitHub
    r"github_pat_\w{30,}",
    r"gl(?:pat|rt|dt|ptt)-[\w-]{20,}(?:\.[\w-]+)*",  # GitLab
    r"(?:xox[abeoprs]|xapp)-[\w-]{10,}",  # Slack
    r"(?:hf|npm|ntn|shpat|shpss|dop_v1)_[A-Za-z0-9]{30,}",
    r"(?:pypi-AgE|dckr_pat_|hvs\.|ya29\.)[\w-]{24,}",
    r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]+)?",  # JSON Web Token
)
_PREFIXED = re.compile(
    rf"{WORD_START}(?:(?P<api_key>{'|'.join(_API_KEYS)})|(?P<token>{'|'.join(_TOKENS)}))", re.ASCII
)
# Lower-case words and small numbers, as in sk-learn-style-estimators-2.
_SLUG = re.compile(r"(?:[a-z]{1,15}[_.-]|\d{1,4}[_.-])++(?:[a-z]{0,15}|\d{1,4})")

# The body is taken by its shape, so that a key pasted without its last line goes too.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:(?!-----BEGIN |-----END ).){32,}+-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"|(?:(?:\s|\\{1,4}[nr]|(?:Proc-Type|DEK-Info): [\w,-]++)*+[A-Za-z0-9+/=]{16,}+)++)",
    re.DOTALL,
)
_WEBHOOK = re.compile(
    r"https://(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{24,})"
)
# RFC 3986 §3.2.1, except that people leave "@" unescaped in a password.
_URL_PASSWORD = re.compile(r"""://[^\s/:"'<>\[\]]{0,200}+:(?!\d{1,5}[?#,])([^\s/"'<>]{1,256})@""")
_VARIABLE = re.compile(r"\$\{.*\}|\$[A-Z_]+|\{.*\}|\[.*\]|%s|\*+")


def prefixed_keys(text: str) -> Iterator[SensitiveSpan]:
    """Find API keys and tokens that start with their issuer's prefix."""
    for match in _PREFIXED.finditer(text):
        if not _SLUG.fullmatch(match[0]):
            yield SensitiveSpan(*match.span(), str(match.lastgroup))


def private_keys(text: str) -> Iterator[SensitiveSpan]:
    """Find private keys in PEM form."""
    for match in _PRIVATE_KEY.finditer(text):
        yield SensitiveSpan(*match.span(), "private_key")


def url_credentials(text: str) -> Iterator[SensitiveSpan]:
    """Find passwords in URLs, and the secret paths of webhooks."""
    for match in _WEBHOOK.finditer(text):
        yield SensitiveSpan(*match.span(1), "token")
    for match in _URL_PASSWORD.finditer(text):
        if not _VARIABLE.fullmatch(match[1]):
            yield SensitiveSpan(*match.span(1), "password")
