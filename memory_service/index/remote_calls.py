"""Calls to a Qdrant server: retried when that may help, and with its errors translated."""

import time
from collections.abc import Callable
from json import JSONDecodeError
from typing import ParamSpec, TypeVar

from pydantic import ValidationError
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import (
    ApiException,
    ResponseHandlingException,
    UnexpectedResponse,
)

from memory_service.domain.errors import UnavailableError

P = ParamSpec("P")
R = TypeVar("R")

WRITE_SECONDS = 60
_PAUSES_SECONDS = (0.05, 0.25)  # short: a recall is waiting, and a job has retries of its own
_TRANSIENT_STATUSES = (500, 502, 503, 504)
_NOT_QDRANT = (
    "What answers at MEMORY_QDRANT_URL is not Qdrant's API. Check the address, and any proxy or "
    "sign-in page in front of it."
)


class WrongSettingError(UnavailableError):
    """The server's answer shows that its address or its key is wrong."""


def call(request: Callable[P, R], *args: P.args, **kwargs: P.kwargs) -> R:
    """Make a request that is safe to repeat."""
    pauses = iter(_PAUSES_SECONDS)
    while True:
        try:
            return request(*args, **kwargs)
        except (JSONDecodeError, UnicodeDecodeError) as error:  # a 200 that is a page
            raise WrongSettingError(_NOT_QDRANT) from error
        except (ApiException, QdrantException) as error:
            if not _is_transient(error) or (pause := next(pauses, None)) is None:
                raise _translated(error) from error
            time.sleep(pause)


def _is_transient(error: Exception) -> bool:
    """Say whether an error is worth a retry.

    A time-out is not retried: the caller has waited enough, and the server is busy enough.
    """
    if isinstance(error, ResponseHandlingException):
        return "Timeout" not in type(error.source).__name__
    return isinstance(error, UnexpectedResponse) and error.status_code in _TRANSIENT_STATUSES


def _translated(error: Exception) -> UnavailableError:
    match error:
        case ResourceExhaustedResponse():
            return UnavailableError("Qdrant is limiting requests.", retry_after=error.retry_after_s)
        case UnexpectedResponse(status_code=401):
            return WrongSettingError("Qdrant refused the key. Check MEMORY_QDRANT_API_KEY.")
        case UnexpectedResponse(status_code=403):
            return WrongSettingError(
                f"Qdrant answered 403 ({_reason(error)}). MEMORY_QDRANT_API_KEY must be allowed to "
                "create and drop collections, which a read-only key or one for a single "
                "collection is not."
            )
        case ResponseHandlingException(source=ValidationError()):
            return WrongSettingError(_NOT_QDRANT)
        case UnexpectedResponse(status_code=int(status)) if 300 <= status < 400:
            return WrongSettingError(_NOT_QDRANT)
        case UnexpectedResponse():
            return UnavailableError(f"Qdrant answered {error.status_code}: {_reason(error)}")
        case ResponseHandlingException():
            cause = type(error.source).__name__
            return UnavailableError(f"Qdrant cannot be reached at MEMORY_QDRANT_URL ({cause}).")
        case _:
            return UnavailableError(f"Qdrant failed: {error}")


def _reason(response: UnexpectedResponse) -> str:
    try:
        return str(response.structured()["status"]["error"])
    except (ValueError, KeyError, TypeError):  # a proxy's page, for one
        return response.reason_phrase
