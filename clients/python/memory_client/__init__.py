"""The Python client: `Client("alex").recall("Where do I live?").context`.

The names in `__all__` and the `adapters` are public, and the other modules are not. Start at
`clients.py`. Each method is written once, in a `*_calls.py` module, as a function that returns a
`Call`. `decorators.py` makes it a method of both the blocking and the asyncio client.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from memory_client.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    MemoryServiceError,
    NotFoundError,
    RateLimitedError,
    SetupError,
    StaleError,
    TemporaryError,
    TooLargeError,
    UnauthorizedError,
    UnavailableError,
)
from memory_client.results import (
    Block,
    Context,
    Excerpt,
    Filter,
    Forgotten,
    Imported,
    Kept,
    Match,
    Memory,
    Preference,
    Recall,
    Session,
    Snippet,
    Status,
    Written,
)

if TYPE_CHECKING:
    from memory_client.clients import AsyncClient, Client
else:

    def __getattr__(name: str) -> type:
        """Load the clients on first use, so that importing an error loads no HTTP library."""
        if name not in ("AsyncClient", "Client"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("memory_client.clients"), name)


__version__ = "0.1.0"

__all__ = [
    "AsyncClient",
    "Block",
    "Client",
    "ConflictError",
    "Context",
    "Excerpt",
    "Filter",
    "ForbiddenError",
    "Forgotten",
    "Imported",
    "InvalidError",
    "Kept",
    "Match",
    "Memory",
    "MemoryServiceError",
    "NotFoundError",
    "Preference",
    "RateLimitedError",
    "Recall",
    "Session",
    "SetupError",
    "Snippet",
    "StaleError",
    "Status",
    "TemporaryError",
    "TooLargeError",
    "UnauthorizedError",
    "UnavailableError",
    "Written",
]
