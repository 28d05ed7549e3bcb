"""Checking `.env` before it is used.

python-dotenv skips a line that it cannot read. If that line held the key, the service would start
without one. Other programs' lines in the same file are left alone.
"""

import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from dotenv.parser import parse_stream

from memory_service.domain.errors import SetupError

_NAME = re.compile(r"MEMORY_\w+", re.IGNORECASE | re.ASCII)
# A name on a line that is not a comment, and before any "=".
_MEANT = re.compile(r"^[^#=\n]*?\b(MEMORY_\w+)", _NAME.flags | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Assignment:
    """A line that sets a `MEMORY_` name. Any `${VARIABLE}` in the value is not yet expanded."""

    line: int
    name: str
    value: str = field(repr=False)


def read_assignments(path: Path, settings: Collection[str]) -> list[Assignment]:
    """List the file's `MEMORY_` lines, or raise `SetupError` where one of `settings` is lost."""
    if not path.is_file():  # such as a virtual environment of that name
        return []
    found = []
    for key, value, (text, first), _ in parse_stream(io.StringIO(_text(path), newline=None)):
        line = first + text[: len(text) - len(text.lstrip())].count("\n")  # past blank lines
        meant = [name.upper() for name in _MEANT.findall(text)]
        if _NAME.fullmatch(key or "") and value is not None and "\n" not in value.strip():
            found.append(Assignment(line, meant[0], value))
        elif lost := [name for name in meant if name in settings]:
            raise SetupError(
                f"Line {line} of {path} cannot be read, so {lost[0]} would be lost. Write "
                "NAME=value, and close any quote on the same line."
            )
    return found


def _text(path: Path) -> str:
    try:
        content = path.read_bytes()
        if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) or b"\0" in content:
            raise SetupError(f"{path} has text in UTF-16, as PowerShell writes. Save it as UTF-8.")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise SetupError(f"Line {line} of {path} is not UTF-8. Save the file as UTF-8.") from None
