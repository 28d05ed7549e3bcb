"""Replacing the characters that a database cannot store."""

import re
from typing import Any

# Half a surrogate pair has no UTF-8 form, and PostgreSQL's text cannot hold NUL.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(value: Any) -> Any:
    """Return a string or JSON value with U+FFFD for each NUL and each lone surrogate."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list):
        return [storable(item) for item in value]
    if isinstance(value, dict):
        return {storable(name): storable(item) for name, item in value.items()}
    return value
