"""Prints text safely for a terminal, whatever characters were stored."""

import json
import re
import sys
from typing import Any

from memory_service.domain.times import to_iso

# Control characters but tab and newline, the overrides that reorder a line, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell unsafe characters as JSON does, so that JSON keeps its meaning too."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text.replace("\r\n", "\n"))


def show(text: str) -> None:
    """Print a command's result on standard output."""
    print(printable(text))


def show_json(value: Any) -> None:
    print(json_line(value))


def json_line(value: Any) -> str:
    # Some readers take U+2028 and U+2029 for the end of a line.
    """Write a value as one line of JSON that is safe to print."""
    line = printable(json.dumps(value, ensure_ascii=False, default=to_iso))
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Write a number with its noun, as in "1 memory" or "2 memories"."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def tell(text: str) -> None:
    """Print one line for the person on standard error."""
    print(printable(" ".join(text.splitlines())), file=sys.stderr)
