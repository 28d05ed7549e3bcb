"""Finding e-mail addresses, phone numbers and IBANs."""

import re
from collections.abc import Iterator

import phonenumbers
from stdnum import iban

from memory_service.text.redaction.spans import WORD_START, SensitiveSpan, words_before

# Scripts from U+0530 on are left out: some have no spaces, and an address would take a sentence.
_LETTER = r"A-Za-z\u00c0-\u052f"
_DOMAIN = re.compile(
    rf"@(?:[{_LETTER}0-9-]{{1,63}}+\.){{1,8}}[{_LETTER}]{{2,24}}+(?![0-9]|:[\w~/]|\.[A-Za-z])"
)
_MAILBOX = re.compile(rf"(?<!\\)[{_LETTER}0-9_][{_LETTER}0-9_.%+'-]*+$")
_FILE_TYPES = (".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp")  # logo@2x.png

_PHONE = re.compile(
    rf"{WORD_START}(?<![_/#$+])(?<!\w[.-])"
    r"(?=((?:\((?=\+?\d{1,5}\)))?\+?\d(?:[ \xa0.()-]{0,2}\d){6,16})(?!\w))",
    re.ASCII,
)
_NORTH_AMERICAN = re.compile(r"(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}")
_PHONE_LABEL = re.compile(
    r"(?:phone|(?<![a-z])(?:tel|mobile|cell|fax|whatsapp|(?:call|text|reach) (?:me|us) (?:at|on)))"
    r"(?:[\W_]|number|no|is)*$",
    re.IGNORECASE,
)
_IBAN = re.compile(rf"{WORD_START}(?=([A-Za-z]{{2}}\d\d(?: ?[A-Za-z0-9]){{11,30}})\b)", re.ASCII)


def email_addresses(text: str) -> Iterator[SensitiveSpan]:
    for domain in _DOMAIN.finditer(text):
        mailbox = _MAILBOX.search(text, max(0, domain.start() - 64), domain.start())
        if mailbox and not domain[0].endswith(_FILE_TYPES):
            yield SensitiveSpan(mailbox.start(), domain.end(), "email")


def phone_numbers(text: str) -> Iterator[SensitiveSpan]:
    """Find phone numbers.

    A number needs a country code, North American punctuation, or a word such as "phone".
    """
    for match in _PHONE.finditer(text):
        start = match.start()
        if _PHONE_LABEL.search(words_before(text, start)):
            yield SensitiveSpan(*match.span(1), "phone")
        elif number := next(filter(_is_phone_number, _prefixes(match[1])), None):
            yield SensitiveSpan(start, start + len(number), "phone")


def ibans(text: str) -> Iterator[SensitiveSpan]:
    for match in _IBAN.finditer(text):
        if number := next(filter(iban.is_valid, _prefixes(match[1])), None):
            yield SensitiveSpan(match.start(), match.start() + len(number), "iban")


def _prefixes(candidate: str) -> Iterator[str]:
    """Yield a candidate, and then shorter ones cut at its spaces, as it may run on too far."""
    while len(candidate) >= 8:
        yield candidate
        candidate = candidate.rpartition(" ")[0]


def _is_phone_number(candidate: str) -> bool:
    if "+" not in candidate and not _NORTH_AMERICAN.fullmatch(candidate):
        return False
    try:
        number = phonenumbers.parse(candidate, "US")
    except phonenumbers.NumberParseException:
        return False
    return phonenumbers.is_valid_number(number)
