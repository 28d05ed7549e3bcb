"""Reaches the service from a hook."""

import json
import os
from http.client import HTTPException
from typing import TYPE_CHECKING, Any
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

from memory_service.domain.errors import MemoryServiceError, SetupError, UnavailableError
from memory_service.domain.ids import check_id

if TYPE_CHECKING:
    from memory_client import Client

SECONDS_TO_WAIT = 5


class Connection:
    """One space of the service.

    No `.env` is read: it would be the project's, which could send prompts and the key anywhere.
    """

    def __init__(self, space: str, url: str | None) -> None:
        self._space = check_id(space, "space")
        self._url = (url or os.environ.get("MEMORY_URL") or "http://127.0.0.1:8700").strip()
        self._key = os.environ.get("MEMORY_API_KEY", "").strip()
        if not self._url.startswith(("http://", "https://")):
            raise SetupError("The service's URL (MEMORY_URL) must look like http://127.0.0.1:8700.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise SetupError("The key (MEMORY_API_KEY) may hold only printable ASCII characters.")

    def client(self, timeout: float) -> "Client":
        """Open the Python client, which takes longer to load than a recall takes to answer."""
        from memory_client import Client

        return Client(self._space, url=self._url, api_key=self._key, timeout=timeout, retries=0)

    def ask(self, path: str, **body: object) -> Any:
        """Post to a route of the space with the standard library alone, while the user waits."""
        address = f"{self._url.rstrip('/')}/v1/spaces/{quote(self._space, safe='')}/{path}"
        request = Request(address, json.dumps(body).encode(), {"Content-Type": "application/json"})
        if self._key:
            request.add_unredirected_header("Authorization", f"Bearer {self._key}")
        try:
            with urlopen(request, timeout=SECONDS_TO_WAIT) as response:
                return json.load(response)
        except HTTPError as refusal:
            with refusal:
                raise MemoryServiceError(_explain(refusal)) from None
        except TimeoutError:
            raise UnavailableError(f"The service took over {SECONDS_TO_WAIT} seconds.") from None
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise UnavailableError(
                f"Cannot reach the service ({cause}). Is `memory-service serve` running?"
            ) from None
        except ValueError:
            raise MemoryServiceError("What answered is not the service; check its URL.") from None


def _explain(refusal: HTTPError) -> str:
    if refusal.code == 401:
        return "The service wants a key that it knows; set MEMORY_API_KEY for the coding agent."
    try:
        return str(json.load(refusal)["detail"])
    except (ValueError, LookupError, TypeError):
        return f"The service's URL answered with the status {refusal.code}."
