"""The configuration that makes a coding agent run the hook."""

import shlex
import sys
from pathlib import Path
from typing import Any, NamedTuple


class Host(NamedTuple):
    """A coding agent: the seconds that it should allow for each event, and where that is set."""

    timeouts: dict[str, int]
    instructions: str


_TIMEOUTS = {"SessionStart": 15, "UserPromptSubmit": 15, "Stop": 60}
HOSTS = {
    # An interrupted turn has no Stop, so the end of the session stores what is left.
    "claude-code": Host(
        _TIMEOUTS | {"SessionEnd": 60},
        "Merge this into ~/.claude/settings.json, or one project's .claude/settings.local.json.",
    ),
    "codex": Host(
        _TIMEOUTS,
        "Merge this into ~/.codex/hooks.json, or one project's .codex/hooks.json. "
        "Then trust it with /hooks in Codex.",
    ),
}


def configuration(host: Host, options: list[str]) -> dict[str, Any]:
    """Write the hooks for a host, which may not have this program on its PATH."""
    installed = Path(sys.executable).with_name("memory-service")
    program = str(installed) if installed.exists() else installed.name
    command = shlex.join([program, "hook", *options])
    return {
        "hooks": {
            event: [{"hooks": [{"type": "command", "command": command, "timeout": seconds}]}]
            for event, seconds in host.timeouts.items()
        }
    }
