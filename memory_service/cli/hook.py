"""The `hook` command."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from memory_service.cli.terminal import show, show_json, tell
from memory_service.domain.errors import MemoryServiceError

_SECONDS_TO_WAIT = {"SessionStart": 5, "UserPromptSubmit": 5}
_SECONDS_TO_STORE = 30


class _NeverBlocks(TyperCommand):
    """Exits with 1 on wrong usage. With the usual 2, a coding agent would refuse every prompt."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if getattr(error, "exit_code", None) == 2:
                error.exit_code = 1  # type: ignore[attr-defined]
            raise


def register(app: typer.Typer) -> None:
    app.command(cls=_NeverBlocks)(hook)


def hook(
    space: Annotated[
        str | None,
        typer.Option("--space", "-s", metavar="NAME", help="Unset, the project's own space."),
    ] = None,
    url: Annotated[
        str | None, typer.Option(help="The service. Unset, MEMORY_URL in the environment.")
    ] = None,
    print_config: Annotated[
        Literal["claude-code", "codex"] | None,
        typer.Option(help="Print the lines to paste into that agent's settings."),
    ] = None,
    print_space: Annotated[
        bool, typer.Option("--print-space", help="Print the space of the current folder.")
    ] = False,
) -> None:
    """Give Claude Code or Codex memory: answer one event of its hooks from standard input."""
    from memory_service.hook.projects import space_for

    if print_config:
        _print_configuration(print_config, space, url)
    elif print_space:
        show(space or space_for(Path.cwd()))
    elif sys.stdin.isatty():
        tell("A coding agent runs this command. To set that up, add --print-config claude-code.")
    else:
        try:
            _answer(space, url)
        except (MemoryServiceError, OSError) as error:
            _warn(str(error))
        except Exception as error:  # whatever goes wrong, the agent must go on
            _warn(f"{type(error).__name__}: {error}")


def _answer(space: str | None, url: str | None) -> None:
    from memory_service.client import Client
    from memory_service.hook.answering import answer
    from memory_service.hook.events import read_event
    from memory_service.hook.projects import space_for

    event = read_event(sys.stdin.buffer.read())
    timeout = _SECONDS_TO_WAIT.get(event.name, _SECONDS_TO_STORE)
    # No `.env` is read: it would be the project's, which could send prompts and the key anywhere.
    with Client(space or space_for(event.folder), url=url, timeout=timeout, retries=0) as client:
        if output := answer(event, client, _warn):
            show_json(output)


def _print_configuration(host: str, space: str | None, url: str | None) -> None:
    from memory_service.domain.ids import check_id
    from memory_service.hook.configuration import HOSTS, configuration
    from memory_service.settings import Settings, load_settings

    settings = load_settings()
    options = [] if space is None else ["--space", check_id(space, "space")]
    if (url := url or settings.url) != Settings.model_fields["url"].default:
        options += ["--url", url]
    show(json.dumps(configuration(HOSTS[host], options), indent=2))
    tell(HOSTS[host].instructions)
    if settings.api_key:
        tell("The hook reads no .env, so set MEMORY_API_KEY in the agent's environment.")


def _warn(text: str) -> None:
    tell(f"memory-service hook: {text}")
