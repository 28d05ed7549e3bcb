"""The fields that several pages share."""

from typing import Annotated

from fastapi import Form, Query
from pydantic import AfterValidator

from memory_service.domain.errors import InvalidError

PAGE_SIZE = 30


def as_typed(text: str) -> str:
    """A browser sends every line break as CRLF, whatever it was given or was typed."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def not_blank(text: str, what: str) -> str:
    if not text.strip():
        raise InvalidError(f"The {what} is empty; write something first.")
    return text


Line = Annotated[str, Form()]
Text = Annotated[str, Form(), AfterValidator(as_typed)]
Cursor = Annotated[int, Query(ge=0, lt=2**63)]
