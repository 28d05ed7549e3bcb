"""Output that is safe for a terminal, whatever text was stored."""

import json
import re
import sys
from typing import Any

# Control characters but tab and newline, the overrides that reorder a line, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell unsafe characters as JSON does, so that JSON keeps its meaning too."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))


def show(text: str) -> None:
    """A command's result, on standard output."""
    print(printable(text))


def show_json(value: Any) -> None:
    show(json.dumps(value, ensure_ascii=False))


def tell(text: str) -> None:
    """One line for the person, on standard error."""
    print(printable(" ".join(text.splitlines())), file=sys.stderr)
