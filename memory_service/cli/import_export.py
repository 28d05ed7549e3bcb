"""Commands that move memories in and out: import and export."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Annotated, Literal

import typer

from memory_service.cli.connection import JsonOption, SpaceOption, connect
from memory_service.cli.terminal import counted, json_line, show, show_json, tell
from memory_service.domain.errors import InvalidError

if TYPE_CHECKING:
    from memory_service.importers.sending import ImportReport


def register(app: typer.Typer) -> None:
    app.command("import")(import_file)
    app.command()(export)


def import_file(
    file: Annotated[Path, typer.Argument(help="The file, or - to read standard input.")],
    space: SpaceOption,
    encoding: Annotated[
        str | None, typer.Option(help="For text that is not Unicode, such as windows-1252.")
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="How to read a date such as 01/02/2024.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Import chats, notes or an export. Running it again adds only what is new.

    Reads ChatGPT and Claude exports (JSON or zip), OpenAI and Anthropic JSON Lines, ShareGPT, a
    list of messages, text, Markdown, and what `export` wrote.
    """
    from memory_service.cli.progress import with_progress
    from memory_service.importers.reading import read_file
    from memory_service.importers.sending import Importer

    piped = str(file) == "-"
    name = "standard input" if piped else file.name
    with (
        nullcontext(sys.stdin.buffer) if piped else file.open("rb") as stream,
        connect(space) as client,
    ):
        importer = Importer(client, tell)
        report = importer.report
        records = read_file(name, stream, encoding=encoding, order=date_order)
        try:
            with closing(with_progress(records, stream)) as watched:
                importer.run(watched)
        finally:
            if report.imported or report.present or report.skipped:
                _show_report(report, as_json)
    if report.bad and not (report.imported or report.present):
        raise InvalidError(f"No record of {name} could be imported.")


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


def _show_report(report: "ImportReport", as_json: bool) -> None:
    counts = {"imported": report.imported, "present": report.present, "redacted": report.redacted}
    if as_json:
        show_json(counts | {"skipped": report.skipped.total(), "reasons": report.skipped})
        return
    show(
        f"Imported {report.imported:,}, already there {report.present:,}, "
        f"skipped {report.skipped.total():,}."
    )
    for reason, times in report.skipped.most_common():
        show(f"  {times:,} skipped: {reason}")
    if report.redacted:
        show(f"Redacted {counted(report.redacted, 'value')} before storing.")
