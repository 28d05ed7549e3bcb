"""Writes docs/openapi.json, unless that would break a program.

python -m tests.compatibility.spec
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

from memory_service.server.app import create_app
from memory_service.settings import Settings
from tests.compatibility.breaking import breaking_changes

FILE = Path(__file__).parents[2] / "docs" / "openapi.json"


def committed():
    return json.loads(FILE.read_bytes())


def current():
    return create_app(SimpleNamespace(keys=None), Settings(_env_file=None)).openapi()


if __name__ == "__main__":
    if FILE.exists() and (broken := breaking_changes(committed(), current())):
        sys.exit("\n".join(["Not written, because this would break programs:", *broken]))
    FILE.write_text(json.dumps(current(), indent=1) + "\n")
