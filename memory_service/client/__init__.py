"""The Python client: `Client("alex").recall("Where do I live?").context`.

The names in `__all__` are public, and the modules are not. Start at `clients.py`. Each method is
written once, in a `*_calls.py` module, as a function that returns a `Call`. `decorators.py` makes
it a method of both the blocking and the asyncio client.
"""

from memory_service.client.clients import AsyncClient, Client
from memory_service.client.results import (
    Block,
    Context,
    Excerpt,
    Filter,
    Imported,
    Match,
    Memory,
    Preference,
    Recall,
    Session,
    Snippet,
    Status,
    Written,
)
from memory_service.domain.errors import (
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

__all__ = [
    "AsyncClient",
    "Block",
    "Client",
    "ConflictError",
    "Context",
    "Excerpt",
    "Filter",
    "ForbiddenError",
    "Imported",
    "InvalidError",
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
