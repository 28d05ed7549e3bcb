"""Describes a request as a value, and turns its response into a result or an error, with no I/O."""

import json
import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Generic, Self, TypeVar

import httpx2

from memory_client import errors
from memory_client.results import Json

T = TypeVar("T")

_LONGEST_PAUSE = 60
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_ERRORS_BY_STATUS = {
    error.status: error
    for error in (
        errors.UnauthorizedError,
        errors.ForbiddenError,
        errors.NotFoundError,
        errors.ConflictError,
        errors.StaleError,
        errors.TooLargeError,
        errors.InvalidError,
    )
} | {400: errors.InvalidError}


def _json(response: httpx2.Response) -> Any:
    return response.json() if response.content else {}


@dataclass(frozen=True)
class Call(Generic[T]):
    """One request, with how to read its response and whether it may be retried.

    `read` makes the result from what `extract` takes out of the response. `repeatable` says that
    sending it twice does the same as sending it once.
    """

    method: str
    path: str
    read: Callable[[Any], T]
    params: Json = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = None
    repeatable: bool = False
    no_timeout: bool = False
    extract: Callable[[httpx2.Response], Any] = _json

    def result(self, response: httpx2.Response) -> T:
        with _checking_shape(response):
            return self.read(self.extract(response))

    def page(self, response: httpx2.Response) -> tuple[list[T], Self | None]:
        """Read one page of a list. Returns its items, and the call for the next page if any."""
        with _checking_shape(response):
            page = response.json()
            items, cursor = [self.read(item) for item in page["items"]], page["next"]
        return items, replace(self, params=self.params | {"cursor": cursor}) if cursor else None

    def retry_delay(
        self, outcome: httpx2.Response | httpx2.RequestError, attempt: int
    ) -> float | None:
        """Seconds to wait before trying again, or None if that would be unsafe or of no use."""
        error = error_for(outcome)
        ignored = isinstance(outcome, _NEVER_SENT) or isinstance(error, errors.RateLimitedError)
        if not isinstance(error, errors.TemporaryError):
            return None
        if not (ignored or self.repeatable or self.method == "GET"):
            return None
        asked = _retry_after(outcome) if isinstance(outcome, httpx2.Response) else None
        if asked is None:
            return min(0.5 * 2.0**attempt, 8) * random.uniform(0.5, 1)
        return asked if asked <= _LONGEST_PAUSE else None


class ExportReader:
    """Turns the chunks of an export into records, and notices when it is cut off."""

    def __init__(self) -> None:
        self._unfinished = bytearray()
        self._ended = False

    def feed(self, chunk: bytes) -> list[Json]:
        whole, newline, rest = chunk.rpartition(b"\n")
        lines = []
        if newline:
            lines, self._unfinished = (self._unfinished + whole).split(b"\n"), bytearray()
        self._unfinished += rest
        try:
            records = [json.loads(line) for line in lines]
            self._ended = records[-1]["type"] == "end" if records else self._ended
        except (ValueError, KeyError, TypeError):
            raise errors.MemoryServiceError("The answer is not an export; check the URL.") from None
        return records

    def finish(self) -> None:
        if not self._ended:
            raise errors.UnavailableError("The export was cut off before its end; try again.")


def encode(value: Any) -> bytes:
    """Write a request's body as JSON."""
    try:
        return json.dumps(value, default=_jsonable, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise errors.InvalidError(f"The request cannot be written as JSON: {error}.") from None


def iso_time(moment: datetime) -> str:
    """Write a time with its offset. One in `UTC` or in no zone gets `Z`, which gives no offset."""
    if moment.tzinfo is UTC or moment.utcoffset() is None:
        return f"{moment.replace(tzinfo=None).isoformat()}Z"
    return moment.isoformat()


def error_for(outcome: httpx2.Response | httpx2.RequestError) -> errors.MemoryServiceError:
    """Make the exception for a request that got no answer, or an answer other than 2xx."""
    if isinstance(outcome, httpx2.RequestError):
        return errors.UnavailableError(_why_no_answer(outcome))
    status, problem = outcome.status_code, _problem(outcome)
    detail = problem.get("detail") or _unexpected(outcome)
    if status in (429, 502, 503, 504):
        kind = errors.RateLimitedError if status == 429 else errors.UnavailableError
        return kind(detail, retry_after=_retry_after(outcome) or 1)
    numbers = {k: v for k, v in problem.items() if type(v) is int and k not in ("status", "field")}
    return _ERRORS_BY_STATUS.get(status, errors.MemoryServiceError)(
        detail, field=problem.get("field"), **numbers
    )


def _jsonable(value: Any) -> Any:
    if isinstance(value, datetime):
        return iso_time(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):  # a message or a content block from a provider's SDK
        return value.model_dump(mode="json", exclude_none=True)
    raise TypeError(f"it holds a {type(value).__name__}")


@contextmanager
def _checking_shape(response: httpx2.Response) -> Iterator[None]:
    """Report a response of an unexpected shape as coming from some other server."""
    try:
        yield
    except (ValueError, KeyError, TypeError):
        raise errors.MemoryServiceError(_unexpected(response)) from None


def _problem(response: httpx2.Response) -> Json:
    """Read RFC 9457 problem details, or nothing if a proxy sent something else."""
    try:
        problem = response.json()
    except ValueError:
        return {}
    return problem if isinstance(problem, dict) and isinstance(problem.get("detail"), str) else {}


def _retry_after(response: httpx2.Response) -> int | None:
    seconds = response.headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else None


def _origin(request: httpx2.Request) -> str:
    return f"{request.url.scheme}://{request.url.netloc.decode()}"


def _unexpected(response: httpx2.Response) -> str:
    return (
        f"{_origin(response.request)} answered {response.status_code} {response.reason_phrase}, "
        "but not as a memory service does; check the URL."
    )


def _why_no_answer(error: httpx2.RequestError) -> str:
    origin, cause = _origin(error.request), str(error).rstrip(".") or type(error).__name__
    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout):
        return (
            f"Cannot reach the service at {origin} ({cause}). "
            "Start it with `memory-service serve`, or set MEMORY_URL."
        )
    return f"The service at {origin} gave no complete answer ({cause})."
