"""Commands that move memories in and out: import and export."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Annotated, Literal

import typer

from memory_service.cli.connection import JsonOption, SpaceOption, connect
from memory_service.cli.import_report import show_report
from memory_service.cli.terminal import counted, json_line, tell
from memory_service.domain.errors import InvalidError, UnavailableError

if TYPE_CHECKING:
    from memory_client import Client
    from memory_service.importers.readers import Options
    from memory_service.importers.records import FileRecord


def register(app: typer.Typer) -> None:
    app.command("import")(import_file)
    app.command()(export)


def import_file(
    file: Annotated[Path, typer.Argument(help="A file, zip or folder, or - for standard input.")],
    space: SpaceOption,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be stored, and change nothing.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Erase the paragraphs that a document has dropped.")
    ] = False,
    user: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A speaker who is a person, or whose records to take."),
    ] = None,
    assistant: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A speaker who is an assistant.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="For text that is not Unicode, such as windows-1252.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="How to read a date such as 01/02/2024.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Import chats, notes or an export. Running it again adds only what is new.

    Reads the exports of ChatGPT, Claude, Gemini, Open WebUI, LibreChat and mem0, the transcripts
    of Claude Code and Codex, lists of messages, text, Markdown, HTML, and what `export` wrote.
    """
    from memory_service.importers.readers import Options
    from memory_service.importers.sending import Importer

    if replace and str(file) == "-":
        raise InvalidError("--replace knows a document by its name, so give the file's.")
    speakers = {"users": tuple(user or ()), "assistants": tuple(assistant or ())}
    options = Options(encoding=encoding, order=date_order, **speakers)
    with _reading(file, options) as (name, records), connect(space) as client:
        offline = dry_run and not _is_up(client)
        importer = Importer(None if offline else client, tell, replace=replace, dry_run=dry_run)
        report = importer.report
        ended = False
        try:
            importer.run(records)
            ended = True
        finally:
            if ended or report.imported or report.present or report.skipped:
                show_report(report, dry_run=dry_run, replace=replace, as_json=as_json)
    if report.bad and not (report.imported or report.present):
        raise InvalidError(f"No record of {name} could be imported.")
    if report.unfinished:
        raise InvalidError(f"Not all of {', '.join(report.unfinished)} could be imported.")


@contextmanager
def _reading(file: Path, options: "Options") -> Iterator[tuple[str, Iterator["FileRecord"]]]:
    """Open what is to be imported, and give its name and its records, with progress shown."""
    from memory_service.cli.progress import with_progress
    from memory_service.importers.reading import read_file, read_folder
    from memory_service.importers.sources import STANDARD_INPUT

    with ExitStack() as stack:
        if str(file) == "-":
            name, stream = STANDARD_INPUT, sys.stdin.buffer
        elif file.is_dir():
            name, stream = str(file), None
        else:
            name, stream = file.name, stack.enter_context(file.open("rb"))
        records = read_file(name, stream, options) if stream else read_folder(file, options)
        yield name, stack.enter_context(closing(with_progress(records, stream)))


def _is_up(client: "Client") -> bool:
    try:
        client.status()
    except UnavailableError as error:
        tell(f"{error} Until then, all that is read counts as new.")
        return False
    return True


def export(
    space: SpaceOption,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file, in place of standard output.")
    ] = None,
) -> None:
    """Write all of a space as JSON Lines."""
    with connect(space) as client, _destination(output) as stream:
        records = 0
        for record in client.export():
            stream.write(json_line(record).encode() + b"\n")
            records += record["type"] not in ("space", "end")
    tell(f"Exported {counted(records, 'record')} from {space}.")


@contextmanager
def _destination(path: Path | None) -> Iterator[IO[bytes]]:
    """Open where an export goes: standard output, a pipe or a file.

    A file is replaced only by a whole export, and only its owner may read it.
    """
    if path is None:
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as stream:
            yield stream
    else:
        path = path.resolve()
        with TemporaryDirectory(dir=path.parent.resolve(strict=True), prefix=".export-") as folder:
            draft = Path(folder, path.name)
            draft.touch(0o600)
            with draft.open("wb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
