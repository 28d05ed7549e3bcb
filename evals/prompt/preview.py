"""The `preview` command: shows the block that some of a user's own messages would have got."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Annotated, NamedTuple

import typer

from evals.connection import UrlOption, connect
from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.prompt.asking import Added, added_to
from evals.prompt.replay import UserMessage, in_time_order, user_messages
from evals.reports import html, terminal
from evals.reports.folder import DEFAULT_FOLDER, make_folder
from memory_client import Client
from memory_service.importers.readers import Options
from memory_service.importers.reading import read_file
from memory_service.importers.records import FileRecord
from memory_service.importers.sending import Importer
from memory_service.importers.times import DateOrder


class Preview(NamedTuple):
    """A message, what would have been put before it, and the profile at that time."""

    message: UserMessage
    added: Added
    profile: Sequence[str]


def preview(
    file: Annotated[Path, typer.Argument(help="Any file that `memory-service import` reads.")],
    sample: Annotated[int, typer.Option(min=1, help="How many of your messages to show.")] = 20,
    turns: Annotated[int, typer.Option(min=1, help="Replay only the latest so many.")] = 2000,
    seed: Annotated[int, typer.Option(help="Another number draws another sample.")] = 0,
    url: UrlOption = None,
    encoding: Annotated[str | None, typer.Option(help="For text that is not Unicode.")] = None,
    date_order: Annotated[
        DateOrder | None, typer.Option(help="How to read a date such as 01/02/2024.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The folder for the report.")] = DEFAULT_FOLDER,
) -> None:
    """Show what a sample of your own messages would have got from what came before them."""
    try:
        with file.open("rb") as stream:
            read = read_file(file.name, stream, Options(encoding=encoding, order=date_order))
            records = in_time_order(read, terminal.tell)
    except OSError as error:
        raise EvalError(f"Cannot read {file}: {error.strerror}.") from None
    if len(records) > turns:
        terminal.tell(f"Replaying the latest {turns:,} of {len(records):,} turns; see --turns.")
    records = records[-turns:]
    if not (messages := list(user_messages(records))):
        raise EvalError(f"{file} has no message from a user among the turns to replay.")
    chosen = sorted(Random(seed).sample(messages, min(sample, len(messages))))
    make_folder(out)

    with connect(url) as api:
        previews = _in_new_space(api, records, chosen)

    page = html.render("preview.html", name=file.name, previews=previews, messages=len(messages))
    (out / "preview.html").touch(mode=0o600)
    (out / "preview.html").write_text(page, "utf-8")
    silent = sum(not each.added.quoted for each in previews)
    print(f"{len(previews) - silent} of {len(previews)} messages got quotes.")
    terminal.tell(f"Wrote preview.html in {out}. It quotes your conversations.")


def _in_new_space(
    api: ServiceClient, records: Sequence[FileRecord], chosen: Sequence[UserMessage]
) -> list[Preview]:
    space = f"eval-{secrets.token_hex(8)}"
    try:
        previews = list(_replay(api, space, records, chosen))
    except BaseException:
        with suppress(EvalError):  # the first failure is the one to report
            api.erase(space)
        raise
    api.erase(space)
    return previews


def _replay(
    api: ServiceClient, space: str, records: Sequence[FileRecord], chosen: Sequence[UserMessage]
) -> Iterator[Preview]:
    """Store the records up to each message and then ask, so that none sees what came after it."""
    stored = 0
    with Client(space, url=api.url, api_key=api.key) as client, terminal.progress() as bar:
        importer = Importer(client, terminal.tell)
        for message in bar.track(chosen, description="Replaying"):
            importer.run(records[stored : message.place])
            stored = message.place
            api.await_indexed(space)
            added = added_to(message.text, api, space, message.session, message.time)
            yield Preview(message, added, api.profile(space))
