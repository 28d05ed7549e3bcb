"""Everyday commands: remember, recall and status."""

import sys
from dataclasses import asdict
from typing import Annotated

import typer
import webencodings

from memory_service.cli.connection import JsonOption, SpaceOption, connect
from memory_service.cli.terminal import counted, show, show_json, tell
from memory_service.domain.errors import InvalidError
from memory_service.domain.memory import NoteKind
from memory_service.domain.recall import Effort


def register(app: typer.Typer) -> None:
    for command in (remember, recall, status):
        app.command()(command)


def remember(
    space: SpaceOption,
    text: Annotated[str, typer.Argument(help="The note, or - to read standard input.")] = "-",
    kind: Annotated[NoteKind, typer.Option(help="A fact, an event or a rule.")] = "semantic",
    key: Annotated[
        str | None, typer.Option(help="Of the notes with one key, only the latest is recalled.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Store a note, and print its id once it can be recalled."""
    with connect(space) as client:
        written = client.remember(
            _argument_or_stdin(text, "the note"), kind=kind, key=key, wait=True
        )
    if as_json:
        show_json({"id": written.ids[0], "redacted": written.redacted})
        return
    show(written.ids[0])
    if written.redacted:
        tell(f"Redacted {counted(written.redacted, 'value')} before storing.")


def recall(
    space: SpaceOption,
    query: Annotated[str, typer.Argument(help="The question, or - to read standard input.")] = "-",
    limit: Annotated[int, typer.Option(help="The most memories to quote.")] = 10,
    max_tokens: Annotated[int, typer.Option(help="The block's budget.")] = 2000,
    effort: Annotated[Effort, typer.Option(help="Thorough adds a reranker.")] = "fast",
    as_json: JsonOption = False,
) -> None:
    """Print what bears on a question, as a block for a prompt."""
    with connect(space) as client:
        found = client.recall(
            _argument_or_stdin(query, "the question"),
            limit=limit,
            max_tokens=max_tokens,
            effort=effort,
            raw=as_json,
        )
    if as_json:
        show_json(asdict(found))
        return
    if found.context:
        show(found.context)
    else:
        tell(f"Nothing to recall in {space}.")
    if found.pending:
        tell(f"Still being indexed: {counted(found.pending, 'memory', 'memories')}.")
    if found.degraded:
        tell(f"Unavailable for this search: {', '.join(found.degraded)}.")


def status(
    space: Annotated[
        str | None, typer.Option("--space", "-s", metavar="NAME", help="Unset, list the spaces.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a space holds and what waits to be indexed."""
    if space is None:
        _list_spaces(as_json)
        return
    with connect(space) as client:
        state = client.status()
    if as_json:
        show_json(asdict(state))
        return
    for name in ("memories", "sessions", "pending", "failed"):
        show(f"{name:<10} {getattr(state, name):,}")
    show(f"retention  {f'{state.retention_days:g} days' if state.retention_days else 'for ever'}")
    show(f"reviewer   {'on' if state.reviewer else 'off'}")
    show(f"timezone   {state.timezone or 'UTC'}")
    for error in state.errors:
        show(f"error      {error}")


def _list_spaces(as_json: bool) -> None:
    with connect("any") as client:
        names = list(client.spaces())
    if as_json:
        show_json({"spaces": names})
    elif names:
        show("\n".join(names))
    else:
        tell('The service is up, with no spaces yet. Try: memory-service remember -s me "Hello"')


def _argument_or_stdin(argument: str, what: str) -> str:
    if argument != "-":
        return argument
    if sys.stdin.isatty():
        tell(f"Type {what}, then Ctrl-D.")
    not_text = InvalidError("Standard input is not UTF-8, or UTF-16 with a byte-order mark.")
    try:
        text: str = webencodings.decode(sys.stdin.buffer.read(), "utf-8", "strict")[0].strip()
    except UnicodeError:
        raise not_text from None
    if "\0" in text[:4]:
        raise not_text
    if not text:
        raise InvalidError(f"Give {what} as an argument or on standard input.")
    return text
