"""Finding credentials by their own shape.

Most of the shapes are those in the rule sets of Gitleaks and CredSweeper.
"""

import re
from collections.abc import Iterator

from memory_service.text.redaction import values
from memory_service.text.redaction.spans import WORD_START, SensitiveSpan

_API_KEYS = (
    r"msk_[\w-]{43}(?![\w-])",  # our own
    r"sk-[\w-]{20,}",  # OpenAI, Anthropic, OpenRouter, DeepSeek
    r"[sr]k_(?:live|test|prod)_\w{16,}",  # Stripe
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b",  # AWS
    r"ABSK[A-Za-z0-9+/]{109,}=*",  # Bedrock
    r"LTAI[A-Za-z0-9]{20}\b",  # Alibaba
    r"AKCp[A-Za-z0-9]{69}\b",  # Artifactory
    r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
    r"(?:SK|key-)[0-9a-f]{32}\b",  # Twilio, Mailgun
    r"[0-9a-f]{32}-us\d\d?\b",  # Mailchimp
    r"NRAK-[A-Z0-9]{27}",  # New Relic
    r"[\w~.]{3}\dQ~[\w~.-]{31,34}",  # Microsoft Entra
    r"(?:PMAK|HRKU|xkeysib|sq0csp)-[\w-]{40,}",  # Postman, Heroku, Brevo, Square
    r"AIza[\w-]{35,}",  # Google
    r"GOCSPX-[\w-]{20,}",
    r"SG\.[\w-]{22}\.[\w-]{43,}",  # SendGrid
    r"(?:gsk|r8|pcsk|lsv2|whsec|lin_api|sb_secret)_\w{30,}",
    r"(?:xai|pplx|nvapi|tvly|llx)-[\w-]{30,}",
)
_TOKENS = (
    r"gh[pousr]_[A-Za-z0-9]{30,}",  # GitHub
    r"github_pat_\w{30,}",
    r"gl(?:pat|rt|dt|ptt|cbt|ft|ffct|imt|agent|oas|soat)-[\w-]{20,}(?:\.[\w-]+)*",  # GitLab
    r"(?:xox[abeoprs]|xapp)-[\w-]{10,}",  # Slack
    r"(?:hf|api_org|npm|ntn|shp(?:at|ca|pa|ss)|do[opr]_v1|rubygems|pnu|rdme)_[A-Za-z0-9]{30,}",
    r"(?:sbp|nfp|figd|cfat|cfut)_[\w-]{36,}",  # Supabase, Netlify, Figma, Cloudflare
    r"(?:SWMTKN-1-|SWMKEY-1-|BBDC-|ATBB)[\w-]{32,}",  # Docker Swarm, Bitbucket
    r"(?:glsa|sgp|sntryu|fo1|pscale_(?:tkn|pw|oauth))_[\w-]{32,}",  # Grafana, Sentry and others
    r"(?:glc|fm2|sntrys|ops)_[\w+/]{60,}[\w+/=]*",
    r"(?:dapi|pul-)[0-9a-f]{32,}",  # Databricks, Pulumi
    r"dp\.(?:pt|sa|ct|st(?:\.\w{1,20})?)\.[A-Za-z0-9]{40,}",  # Doppler
    r"dt0c01\.\w{24}\.\w{64}",  # Dynatrace
    r"(?:ATATT3|ATCTT3)[\w=-]{100,}",  # Atlassian
    r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}",  # Airtable
    r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}",  # Terraform
    r"EAA[MC][A-Za-z0-9]{100,}",  # Facebook
    r"(?:bot)?\d{8,10}:AA[\w-]{33}",  # Telegram
    r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,38}(?![\w-])",  # Discord
    r"(?:sha256~|sq0atp-|tskey-)[\w-]{22,}",  # OpenShift, Square, Tailscale
    r"(?:pypi-AgE|dckr_[op]at_|hv[sb]\.|ya29\.)[\w-]{24,}",
    r"(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+(?:\.[\w-]+)?",  # JSON Web Token
)
_PREFIXED = re.compile(
    rf"{WORD_START}(?:(?P<api_key>{'|'.join(_API_KEYS)})|(?P<token>{'|'.join(_TOKENS)}))", re.ASCII
)
# Every key is one such word. Finding these first is many times faster.
_LONG_WORD = re.compile(r"[\w.:~+/=-]{15,}", re.ASCII)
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
    r"https://(?:hooks\.slack\.com/(?:services|workflows|triggers)"
    r"|discord(?:app)?\.com/api/webhooks)/([\w/-]{24,})"
)
# RFC 3986 §3.2.1, except that people leave "@" unescaped in a password.
_URL_PASSWORD = re.compile(r"""://[^\s/:"'<>\[\]]{0,200}+:(?!\d{1,5}[?#,])([^\s/"'<>]{1,256})@""")
_GO_DSN_PASSWORD = re.compile(r"""\w:([^\s:/"']{1,256})@(?:tcp|unix)\(""")
_SIGNATURE = re.compile(r"[?&;](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{32,})")


def prefixed_keys(text: str) -> Iterator[SensitiveSpan]:
    """Find API keys and tokens that start with their issuer's prefix."""
    for word in _LONG_WORD.finditer(text):
        for match in _PREFIXED.finditer(text, *word.span()):
            if not _SLUG.fullmatch(match[0]) and "x" * 16 not in match[0].lower():
                yield SensitiveSpan(*match.span(), str(match.lastgroup))


def private_keys(text: str) -> Iterator[SensitiveSpan]:
    """Find private keys in PEM form."""
    for match in _PRIVATE_KEY.finditer(text):
        yield SensitiveSpan(*match.span(), "private_key")


def url_credentials(text: str) -> Iterator[SensitiveSpan]:
    """Find passwords in URLs, the secret paths of webhooks, and the signatures of links."""
    for match in (*_WEBHOOK.finditer(text), *_SIGNATURE.finditer(text)):
        yield SensitiveSpan(*match.span(1), "token")
    in_dsns = _GO_DSN_PASSWORD.finditer(text) if "@tcp(" in text or "@unix(" in text else ()
    for match in (*_URL_PASSWORD.finditer(text), *in_dsns):
        if values.is_literal(match[1]):
            yield SensitiveSpan(match.start(1), match.end(1), "password")
