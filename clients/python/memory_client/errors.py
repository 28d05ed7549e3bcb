"""Every error that the service reports and the client raises, each with its HTTP status."""

from typing import ClassVar


class MemoryServiceError(Exception):
    """Base of every error. The message names the cause and, where there is one, the fix."""

    status: ClassVar[int] = 500
    title: ClassVar[str] = "Internal error"

    def __init__(self, detail: str, *, field: str | None = None, **numbers: int) -> None:
        super().__init__(detail)
        self.detail = detail
        self.field = field
        self.numbers = numbers


class UnauthorizedError(MemoryServiceError):
    status = 401
    title = "A valid key is needed"


class ForbiddenError(MemoryServiceError):
    status = 403
    title = "Not allowed"


class NotFoundError(MemoryServiceError):
    status = 404
    title = "Not found"


class ConflictError(MemoryServiceError):
    status = 409
    title = "Conflict with what is stored"


class StaleError(MemoryServiceError):
    """The thing changed since the caller read it."""

    status = 412
    title = "Changed since it was read"


class TooLargeError(MemoryServiceError):
    status = 413
    title = "Too large"


class InvalidError(MemoryServiceError):
    status = 422
    title = "Invalid request"


class TemporaryError(MemoryServiceError):
    """The same call can succeed after `retry_after` seconds."""

    def __init__(self, detail: str, *, retry_after: int = 1) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


class RateLimitedError(TemporaryError):
    status = 429
    title = "Too many requests"


class UnavailableError(TemporaryError):
    """The database, the index or the service itself cannot be reached."""

    status = 503
    title = "Temporarily unavailable"


class SetupError(MemoryServiceError):
    """The service or the client cannot start as it is configured."""
