"""Finding payment card numbers."""

import re
from collections.abc import Iterator

from stdnum import luhn

from memory_service.text.redaction.spans import WORD_START, SensitiveSpan, words_before

_LONG_NUMBER = re.compile(r"[2-6][0-9]{3}[ \xa0-]?[0-9]{4}")
_CANDIDATE = re.compile(
    rf"{WORD_START}(?<![_/#])(?<!\w[.-])"
    r"(?=(\d{13,19}|\d{4}([ \xa0-])(?:\d{4}\2\d{4}\2\d{4}|\d{6}\2\d{4,5}))(?!\w|[.-]\d))",
    re.ASCII,
)
_ISSUED = re.compile(
    r"4\d{15}(?:\d{3})?"  # Visa
    r"|(?:5[1-5]|2[2-7])\d{14}"  # Mastercard, Mir
    r"|3[47]\d{13}"  # American Express
    r"|3[068]\d{12}"  # Diners Club
    r"|(?:35|6[0245])\d{14}(?:\d{3})?"  # JCB, Discover, UnionPay
)
# One long number in ten has a valid check digit, so the words before it have a say.
_OTHER_NUMBER = re.compile(
    r"(?:(?<![a-z])(?:order|invoice|tracking|ticket|booking|reference|ref|serial|imei|isbn|sku"
    r"|transaction|confirmation|timestamp|seed|id)s?|(?-i:Id))"
    r"(?:[\W_]|number|num|no|is|was|code)*$",
    re.IGNORECASE,
)


def card_numbers(text: str) -> Iterator[SensitiveSpan]:
    """Find numbers with an issuer's prefix and length, and a valid check digit."""
    if not _LONG_NUMBER.search(text):
        return
    for match in _CANDIDATE.finditer(text):
        digits = re.sub(r"\D", "", match[1])
        if (
            _ISSUED.fullmatch(digits)
            and luhn.is_valid(digits)
            and not _OTHER_NUMBER.search(words_before(text, match.start()))
        ):
            yield SensitiveSpan(*match.span(1), "card")
