"""The rule for the ids of spaces, sessions and memories, which the service applies too."""

from memory_client.errors import InvalidError

MAX_ID_LENGTH = 200


def check_id(value: str, field: str) -> str:
    """Return the id if it is safe in a URL's path, or raise `InvalidError` naming `field`."""
    # A path segment of "." or ".." is resolved away by HTTP clients and proxies (RFC 3986 §5.2.4),
    # which would turn a request about one memory into a request about its whole space.
    if value in (".", ".."):
        raise InvalidError(f"{field} cannot be '.' or '..'; choose another id.", field=field)
    if not 1 <= len(value) <= MAX_ID_LENGTH or "/" in value or not value.isprintable():
        raise InvalidError(
            f"{field} must be 1 to {MAX_ID_LENGTH} printable characters without '/'.", field=field
        )
    return value
