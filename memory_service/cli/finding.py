"""The commands that find memories by their words or metadata, and erase them."""

import json
import sys
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from memory_service.cli.connection import JsonOption, SpaceOption, connect
from memory_service.cli.terminal import counted, show, show_json, tell
from memory_service.domain.memory import Span
from memory_service.domain.text_search import find_span

if TYPE_CHECKING:
    from memory_client import Client, Filter, Forgotten, Memory

_SHOWN = 20  # matches, before the question
_IDS_AT_ONCE = 10_000
_AROUND = 50  # characters on each side of a match

FilterOption = Annotated[
    str | None,
    typer.Option(
        "--filter", metavar="JSON", help='As in the API, like {"metadata": {"n": {"gt": 3}}}.'
    ),
]


def register(app: typer.Typer) -> None:
    for command in (find, forget):
        app.command()(command)


def find(
    space: SpaceOption,
    text: Annotated[str | None, typer.Argument(help="The exact words, in any case.")] = None,
    filter_json: FilterOption = None,
    order: Annotated[Literal["asc", "desc"], typer.Option(help="desc is newest first.")] = "asc",
    limit: Annotated[int | None, typer.Option(min=1, help="The most to list.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List every memory that holds some words or passes a filter, one a line."""
    only, listed = _filter(filter_json), 0
    with connect(space) as client:
        for memory in islice(client.memories(q=text, filter=only, order=order), limit):
            listed += 1
            if as_json:
                show_json(asdict(memory))
            else:
                show(_line(memory, text))
    if not listed:
        tell(f"Nothing in {space} matches.")


def forget(
    context: typer.Context,
    space: SpaceOption,
    memory: Annotated[str | None, typer.Argument(metavar="ID", help="One memory.")] = None,
    session: Annotated[str | None, typer.Option(help="A whole session.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="The whole space.")] = False,
    matching: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Every memory with these words, in any case.")
    ] = None,
    filter_json: FilterOption = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the matches.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Erase a memory, all that match, a session or a whole space, for good."""
    searching = matching is not None or filter_json is not None
    if (memory is not None) + (session is not None) + everything + searching != 1:
        context.fail(
            "Name exactly one thing to erase: an ID, --session, --all, or what --matching and "
            "--filter find."
        )
    if dry_run and not searching:
        context.fail("--dry-run goes with --matching or --filter.")
    if (everything or searching) and not (yes or dry_run or sys.stdin.isatty()):
        what = "a whole space" if everything else "the matches"
        context.fail(f"Add --yes to erase {what} without being asked.")
    only = _filter(filter_json)
    with connect(space) as client:
        if not searching:
            _forget_named(client, memory, session, ask=not yes, as_json=as_json)
        elif dry_run:
            _preview(client, matching, only, as_json=as_json)
        else:
            _forget_matches(client, matching, only, ask=not yes, as_json=as_json)


def _forget_named(
    client: "Client", memory: str | None, session: str | None, *, ask: bool, as_json: bool
) -> None:
    """Erase the memory, or else the session, or else the space."""
    if memory is not None:
        kind, name, held = "memory", memory, 1
        gone = client.forget(memory, wait=True)
    elif session is not None:
        kind, name, held = "session", session, any(client.messages(session))
        gone = client.forget_session(session, wait=True)
    else:
        kind, name, held = "space", client.space, client.status().memories
        if ask:
            typer.confirm(f"Erase {name} and its {_memories(held)} for good?", abort=True, err=True)
        gone = client.forget_space(wait=True)
    if not held:
        tell(f"The {kind} {name} held no memories. Check its name, which is case-sensitive.")
    if as_json:
        show_json({"erased": kind, "id": name, "bytes_gone": gone})
    else:
        _show_erased(f"the {kind} {name}", gone)


def _preview(client: "Client", q: str | None, only: "Filter | None", *, as_json: bool) -> None:
    found = client.forget_matching(q=q, filter=only, dry_run=True)
    if as_json:
        show_json(asdict(found))
        return
    for memory in client.memories(q=q, filter=only):
        show(_line(memory, q))
    tell(f"Would erase {_memories(found.count)}.")
    _tell_kept(found)


def _forget_matches(
    client: "Client", q: str | None, only: "Filter | None", *, ask: bool, as_json: bool
) -> None:
    """Erase the matches that were counted, and none that arrives while the person decides."""
    last = found = client.forget_matching(q=q, filter=only, dry_run=True)
    if ask and found.count:
        for memory in islice(client.memories(q=q, filter=only), _SHOWN):
            tell(_line(memory, q))
        if found.count > _SHOWN:
            tell(f"... and {found.count - _SHOWN:,} more, which --dry-run lists.")
        typer.confirm(f"Erase {_memories(found.count)} for good?", abort=True, err=True)
    ids: list[str] = []
    for end in range(found.count, 0, -_IDS_AT_ONCE):  # the newest first, as the service does
        some = found.ids[max(0, end - _IDS_AT_ONCE) : end]
        last = client.forget_matching(q=q, ids=some, filter=only, wait=end <= _IDS_AT_ONCE)
        ids[:0] = last.ids
    if as_json:
        show_json(asdict(last) | {"count": len(ids), "ids": ids})
        return
    if found.count:
        _show_erased(_memories(len(ids)), last.bytes_gone)
    else:
        tell(f"Nothing in {client.space} matches.")
    _tell_kept(last)


def _filter(given: str | None) -> "Filter | None":
    if given is None:
        return None
    try:
        only = json.loads(given)
    except ValueError as error:
        raise typer.BadParameter(f"it is not JSON: {error}.", param_hint="--filter") from None
    if not isinstance(only, dict):
        raise typer.BadParameter('give an object, like {"session": "trip"}.', param_hint="--filter")
    return cast("Filter", only)  # the service checks its fields


def _line(memory: "Memory", q: str | None) -> str:
    """Describe a memory in one line, with the part of its text that holds `q`."""
    text = memory.text
    match = (q and find_span(text, q)) or Span(0, _AROUND)
    shown = Span(max(0, match.start - _AROUND), match.end + _AROUND)
    words = "..." * (shown.start > 0) + shown.of(text) + "..." * (shown.end < len(text))
    about = f"{memory.id}  {memory.created_at:%Y-%m-%d}  {memory.role or memory.kind}"
    return f"{about}  {' '.join(words.split())}"


def _tell_kept(found: "Forgotten") -> None:
    for kept in found.kept:
        what = "The title" if kept.type == "title" else f"The scratchpad block {kept.name}"
        where = f" of the session {kept.session}" if kept.session else ""
        tell(f"{what}{where} also holds these words, and is kept.")


def _show_erased(what: str, gone: bool) -> None:
    show(f"Erased {what}." + ("" if gone else " Its bytes are still being removed."))


def _memories(count: int) -> str:
    return counted(count, "memory", "memories")
