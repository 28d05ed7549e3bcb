"""Recognises a text that was stored when the rules replaced more of it than they do now."""

import re

from memory_service.text.redaction.spans import PLACEHOLDER

# What a rule may have taken for a secret: after such a name, a quotation or one word.
_NAMED = re.compile(r"pass|pwd|secret|token|key|://", re.IGNORECASE)
_QUOTATION = re.compile(r'[^"\n]{1,200}')
_AFTER_SIGN = re.compile(r"(?:[=:] ?| is )\Z")
_WORD = re.compile(r"\S{1,200}")


def is_redaction_of(stored: str, text: str) -> bool:
    """Say whether `stored` is `text`, but for placeholders where `text` has assigned values.

    `"password": "[REDACTED:password]"` is a redaction of `"password": "Forgot it?"`. A placeholder
    never stands for free text, so a write with other words is still told apart.
    """
    before, *pieces = PLACEHOLDER.split(stored)
    if not text.startswith(before):
        return False
    position = len(before)
    for piece in pieces:
        if same := PLACEHOLDER.match(text, position):
            end = same.end()
        else:
            end = text.find(piece, position + 1) if piece else len(text)
            if end < 0 or not _is_value(before[-60:], text[position:end]):
                return False
        if not text.startswith(piece, end):
            return False
        before, position = piece, end + len(piece)
    return position == len(text)


def _is_value(before: str, value: str) -> bool:
    if not _NAMED.search(before):
        return False
    is_quoted = before.endswith(("'", '"', "`")) and _QUOTATION.fullmatch(value)
    return bool(is_quoted or (_AFTER_SIGN.search(before) and _WORD.fullmatch(value)))
