"""Sharing a limited thing, such as the requests in flight, so that no key can take it all.

A key may hold three quarters of what the other keys leave. Of 256 places, one busy key gets 192
and a second gets 48, so there is room for a quiet one however hard they push.
"""

import math
from collections import Counter

from memory_service.domain.errors import RateLimitedError, UnavailableError

_SHARE = 0.75


class Shares:
    """Counts what each key holds of a capacity. `what` names it in errors. For one thread."""

    def __init__(self, capacity: int, what: str) -> None:
        self._capacity, self._what = capacity, what
        self._held: Counter[str] = Counter()

    def take(self, key: str, amount: int, *, regardless: bool = False) -> None:
        """Add to what a key holds. Raises a 503 if there is no room, and a 429 past its share."""
        wanted = self._held[key] + amount
        left = self._capacity - (self._held.total() - self._held[key])
        if wanted > math.ceil(left * _SHARE) and amount and not regardless:
            if wanted > left:
                raise UnavailableError(f"The service has too many {self._what}; try again shortly.")
            raise RateLimitedError(f"This key has too many {self._what}; send fewer at once.")
        self._held[key] = wanted

    def give_back(self, key: str, amount: int) -> None:
        self._held[key] -= amount
        if not self._held[key]:
            del self._held[key]
