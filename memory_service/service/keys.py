"""Creating and revoking API keys, and authenticating callers."""

import hashlib
import math
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from memory_service.domain.access import Administrator, Caller
from memory_service.domain.errors import NotFoundError, RateLimitedError, UnauthorizedError
from memory_service.domain.ids import check_id
from memory_service.domain.page import Page
from memory_service.domain.times import utc_now
from memory_service.store import audit, keys
from memory_service.store.database import Database
from memory_service.store.keys import Key

ANYONE = Caller("anonymous")  # while auth is off
_OWNER = Caller("MEMORY_API_KEY")


@dataclass(slots=True)
class RateLimiter:
    """A token bucket for each key, which holds a minute's worth of requests."""

    per_minute: int
    clock: Callable[[], float] = time.monotonic
    _buckets: dict[str, tuple[float, float]] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def spend(self, key_id: str) -> None:
        """Count a request, or raise `RateLimitedError` if the key has none left."""
        if not self.per_minute:
            return
        rate = self.per_minute / 60
        with self._lock:
            now = self.clock()
            tokens, then = self._buckets.get(key_id, (self.per_minute, now))
            tokens = min(self.per_minute, tokens + (now - then) * rate)
            self._buckets[key_id] = (tokens - 1 if tokens >= 1 else tokens), now
        if tokens < 1:
            raise RateLimitedError(
                f"This key may make {self.per_minute:,} requests a minute; slow down.",
                retry_after=math.ceil((1 - tokens) / rate),
            )


@dataclass(frozen=True, slots=True)
class Keys:
    database: Database
    api_key: str | None = field(default=None, repr=False)
    limiter: RateLimiter = field(default_factory=lambda: RateLimiter(0))

    @property
    def remote(self) -> bool:
        """Whether checking a key waits for the network. On SQLite it waits for no lock either."""
        return self.database.postgres

    def required(self) -> bool:
        """Whether callers must send a key."""
        if self.api_key:
            return True
        with self.database.read() as tx:
            return keys.any_created(tx)

    def authenticate(self, token: str | None) -> Caller:
        """Identify the caller. The key is read on every call, so a revocation holds at once."""
        if token and self.api_key and secrets.compare_digest(_hash(token), _hash(self.api_key)):
            return _OWNER
        if token:
            with self.database.read() as tx:
                key = keys.active(tx, _hash(token))
            if key is not None:
                self.limiter.spend(key.id)
                return Caller(key.id, key.spaces, key.read_only)
        if not self.required():
            return ANYONE
        if not token:
            raise UnauthorizedError("Send a key in the header `Authorization: Bearer KEY`.")
        raise UnauthorizedError("This key is unknown or has been revoked.")

    def create(self, access: Administrator, spaces: str, read_only: bool) -> tuple[Key, str]:
        """Create a key, and return it with its secret, which cannot be read again."""
        key = Key(f"key_{secrets.token_hex(6)}", check_id(spaces, "spaces"), read_only, utc_now())
        secret = f"msk_{secrets.token_urlsafe(32)}"
        with self.database.write() as tx:
            keys.add(tx, key, _hash(secret))
            audit.record(tx, access.caller.id, "create_key", None, key.id)
        return key, secret

    def revoke(self, access: Administrator, key_id: str) -> None:
        with self.database.write() as tx:
            if not keys.revoke(tx, check_id(key_id, "id"), utc_now()):
                raise NotFoundError("There is no key with that id; list the keys.", field="id")
            audit.record(tx, access.caller.id, "revoke_key", None, key_id)

    def page(self, access: Administrator, cursor: int, limit: int) -> Page[Key]:
        with self.database.read() as tx:
            return keys.page(tx, cursor, limit)

    def audit(self, access: Administrator, cursor: int, limit: int) -> Page[audit.AuditRecord]:
        with self.database.read() as tx:
            return audit.page(tx, cursor, limit)


def _hash(secret: str) -> str:
    """Hash a secret. A fast hash will do, since 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
