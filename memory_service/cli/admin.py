"""Commands that run and maintain an installation."""

from pathlib import Path
from typing import Annotated

import typer

from memory_service.cli import keys
from memory_service.cli.terminal import show, tell

_WELCOME = """\
memory-service is ready at {url}. Try it from another terminal:

  curl '{url}/v1/spaces/alex/notes?wait=true'{auth} \\
    -H 'Content-Type: application/json' -d '{{"text": "Alex lives in Porto."}}'
  curl {url}/v1/spaces/alex/recall{auth} \\
    -H 'Content-Type: application/json' -d '{{"query": "Where does Alex live?"}}'

The console is at {url}/ and the API reference at {url}/docs.
"""


def register(app: typer.Typer) -> None:
    for command in (serve, worker, reindex, compact, backup, restore):
        app.command()(command)
    app.add_typer(keys.app, name="keys")


def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.  [default: 127.0.0.1]")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The port to listen on.  [default: 8700]")
    ] = None,
    no_worker: Annotated[
        bool, typer.Option("--no-worker", help="Leave the jobs to `worker` processes.")
    ] = False,
) -> None:
    """Run the API, with a worker inside."""
    from memory_service.server import run
    from memory_service.settings import load_settings

    given = {name: value for name, value in (("host", host), ("port", port)) if value is not None}
    settings = load_settings(warn=False).model_copy(update=given)

    def welcome(url: str, needs_key: bool) -> None:
        auth = ' -H "Authorization: Bearer $MEMORY_API_KEY"' if needs_key else ""
        typer.echo(_WELCOME.format(url=url, auth=auth))

    run.serve(settings, with_worker=not no_worker, on_ready=welcome)


def worker(
    metrics_port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="Serve this worker's metrics here, with no key."),
    ] = None,
) -> None:
    """Run a worker alone, beside API processes that share a Qdrant server."""
    from memory_service import metrics
    from memory_service.server import run
    from memory_service.settings import load_settings

    settings = load_settings(warn=False)
    if metrics_port is not None:
        metrics.expose(settings.host, metrics_port)
    run.work(settings)


def reindex() -> None:
    """Build the index again, as a new embedding model needs. Stop an embedded service first."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from memory_service.inference.embedder import load_embedder
    from memory_service.language.embedders import Embedders
    from memory_service.server.logs import configure_logs
    from memory_service.server.storage import open_storage
    from memory_service.settings import load_settings
    from memory_service.worker.rebuild import Rebuilder

    settings, console, told = load_settings(), Console(stderr=True), set[int]()
    configure_logs(settings.log_format)
    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)
    task = bar.add_task("Reindexing", total=None)

    def progress(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        if not console.is_terminal and (percent := 100 * done // total) not in told:
            told.add(percent)
            tell(f"Reindexed {done:,} of {total:,} memories ({percent}%)")

    with open_storage(settings) as (database, index):
        embedder = load_embedder(settings.embedding_model, settings.cache_dir)
        embedders = Embedders.beside(embedder, settings.cache_dir)
        with bar:
            Rebuilder(database, index, embedders).reindex(progress)
    show(f"The index is now built with {settings.embedding_model}.")


def compact() -> None:
    """Have a running service take erased vectors out of its files now."""
    from memory_service.cli.connection import connect

    with connect("*") as client:
        client.compact()
    show("Compacted.")


def backup(file: Annotated[Path, typer.Argument(help="The file to write.")]) -> None:
    """Copy an embedded installation to one file, while it serves."""
    from memory_service.server import backup as backups
    from memory_service.settings import load_settings

    backups.backup(load_settings(), file)
    show(f"Wrote {file} ({file.stat().st_size:,} bytes).")


def restore(
    file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the data that is there.")] = False,
) -> None:
    """Bring a backup back. Stop the service first; it rebuilds the index when it next starts."""
    from memory_service.server import backup as backups
    from memory_service.settings import load_settings

    done = backups.restore(load_settings(), file, overwrite=force)
    show(f"Restored {done.memories:,} memories. Start the service, and it will rebuild the index.")
    if not done.needs_key:
        tell(
            "warning: The backup holds no key, so the service will ask for none. If it should, "
            "first set MEMORY_API_KEY or run `memory-service keys create`."
        )
