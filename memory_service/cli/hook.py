"""The `hook` command. It parses its own options, because loading Typer would double its time."""

import argparse
import json
import sys
from pathlib import Path
from typing import NoReturn

from memory_service.cli.terminal import show, show_json, tell
from memory_service.domain.errors import InvalidError, MemoryServiceError
from memory_service.domain.ids import check_id
from memory_service.hook.configuration import HOSTS, configuration
from memory_service.hook.projects import space_for

SUMMARY = "Give Claude Code or Codex memory: answer one event of its hooks from standard input."


class _Parser(argparse.ArgumentParser):
    """Exits with 1 on wrong usage. With the usual 2, a coding agent would refuse every prompt."""

    def error(self, message: str) -> NoReturn:
        raise InvalidError(f"{message}. See `{self.prog} --help`.")


def run(arguments: list[str]) -> None:
    parser = _Parser(prog="memory-service hook", description=SUMMARY, allow_abbrev=False)
    add = parser.add_argument
    add("-s", "--space", metavar="NAME", help="Unset, the project's own space.")
    add("--url", help="The service. Unset, MEMORY_URL in the environment.")
    add("--print-config", choices=HOSTS, help="Print the lines to paste into its settings.")
    add("--print-space", action="store_true", help="Print the space of the current folder.")
    options = parser.parse_args(arguments)

    if options.print_config:
        _print_configuration(options.print_config, options.space, options.url)
    elif options.print_space:
        show(options.space or space_for(Path.cwd()))
    elif sys.stdin.isatty():
        tell("A coding agent runs this command. To set that up, add --print-config claude-code.")
    else:
        try:
            _answer(options.space, options.url)
        except (MemoryServiceError, OSError) as error:
            _warn(str(error))
        except Exception as error:  # whatever goes wrong, the agent must go on
            _warn(f"{type(error).__name__}: {error}")


def _answer(space: str | None, url: str | None) -> None:
    from memory_service.hook.answering import answer
    from memory_service.hook.connection import Connection
    from memory_service.hook.events import read_event

    event = read_event(sys.stdin.buffer.read())
    if output := answer(event, Connection(space or space_for(event.folder), url), _warn):
        show_json(output)


def _print_configuration(host: str, space: str | None, url: str | None) -> None:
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
