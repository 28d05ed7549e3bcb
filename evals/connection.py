"""The options by which a command chooses its service, and the connection to it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer

from evals.errors import EvalError
from evals.http_client import ServiceClient
from evals.local import local_service
from evals.reports import terminal
from memory_service.settings import load_settings

UrlOption = Annotated[
    str | None, typer.Option(help="A running service. Without it, one is started.")
]
KeepOption = Annotated[
    bool, typer.Option("--keep", help="Leave the spaces on --url, and reuse those left there.")
]


def check_keep(url: str | None, keep: bool) -> None:
    if keep and not url:
        raise EvalError("--keep needs --url: a service that the evals start is thrown away.")


@contextmanager
def connect(url: str | None) -> Iterator[ServiceClient]:
    """Connect to the service at `url`, or to one that runs until the block ends."""
    with ExitStack() as stack:
        if url:
            key = load_settings().api_key
            yield stack.enter_context(ServiceClient(url, key.get_secret_value() if key else None))
        else:
            terminal.tell("Starting a service. The first start downloads the model.")
            yield stack.enter_context(ServiceClient(stack.enter_context(local_service()).url))
