"""Form fields and checks that several pages share."""

from typing import Annotated

from fastapi import Depends, Form, Query
from pydantic import AfterValidator, BeforeValidator

from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import Span

PAGE_SIZE = 30
BLANK_IS_NONE = BeforeValidator(lambda value: value or None)


def normalize_newlines(text: str) -> str:
    """Turn every line break into a newline, since a browser sends them all as CRLF."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def not_blank(text: str, what: str) -> str:
    if not text.strip():
        raise InvalidError(f"The {what} is empty; write something first.")
    return text


LineField = Annotated[str, Form()]
TextField = Annotated[str, Form(), AfterValidator(normalize_newlines)]
Cursor = Annotated[int, Query(ge=0, lt=2**63)]


async def _passage(start: Cursor = 0, end: Cursor = 0) -> Span | None:
    return Span(start, end) if start < end else None


Passage = Annotated[Span | None, Depends(_passage)]  # of a text, which a link asks to have marked
