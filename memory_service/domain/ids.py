"""Checking and making the ids of spaces, sessions and memories."""

import secrets

from memory_client.ids import MAX_ID_LENGTH, check_id

__all__ = ["MAX_ID_LENGTH", "check_id", "new_id"]


def new_id() -> str:
    """Make a random id."""
    return secrets.token_hex(10)
