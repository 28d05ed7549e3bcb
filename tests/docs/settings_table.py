"""Writes docs/settings.md from the settings' own docstrings."""

from pathlib import Path

from memory_service.settings import Settings

PAGE = Path(__file__).parents[2] / "docs" / "settings.md"

_INTRODUCTION = """\
# Settings

Set these in the environment, or in a `.env` file in the working directory. An empty value counts
as unset. A wrong value stops the start, and an unknown `MEMORY_` name is a warning. This page is
generated from `memory_service/settings`.

| Setting | Default | Meaning |
| --- | --- | --- |
"""


def render():
    rows = []
    for name, field in Settings.model_fields.items():
        default = "~/.cache/memory-service" if name == "cache_dir" else field.default
        shown = "" if default in (None, "", ()) else f"`{default}`"
        rows.append(
            f"| `MEMORY_{name.upper()}` | {shown} | {' '.join(field.description.split())} |\n"
        )
    return _INTRODUCTION + "".join(rows)


if __name__ == "__main__":
    PAGE.write_text(render())
