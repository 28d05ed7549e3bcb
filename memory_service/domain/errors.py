"""Every error that the service reports, each with its HTTP status.

They are defined in the client, which raises the same classes and installs without the service.
Code that calls another library translates its errors into these.
"""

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

__all__ = [
    "ConflictError",
    "ForbiddenError",
    "InvalidError",
    "MemoryServiceError",
    "NotFoundError",
    "RateLimitedError",
    "SetupError",
    "StaleError",
    "TemporaryError",
    "TooLargeError",
    "UnauthorizedError",
    "UnavailableError",
]
