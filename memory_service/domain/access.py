"""Callers, and their permission to read or write a space.

Every use case takes a `Readable` or a `Writable`, never a bare name, and only a `Caller` hands
those out. A route that forgets to check the key therefore does not type-check.
"""

from dataclasses import dataclass

from memory_service.domain.errors import ForbiddenError
from memory_service.domain.ids import check_id


@dataclass(frozen=True, slots=True)
class Caller:
    """The key behind a request, with what it is allowed to do.

    `id` names the key in the audit log. `spaces` is a pattern in which `*` is the only wildcard.
    """

    id: str
    spaces: str = "*"
    read_only: bool = False

    def may_read(self, space: str) -> bool:
        """Whether the space's name matches this key's pattern."""
        first, *rest = self.spaces.split("*")
        if not rest:
            return space == first
        *middle, last = rest
        position = len(first)
        for piece in middle:
            if (found := space.find(piece, position)) < 0:
                return False
            position = found + len(piece)
        return space.startswith(first) and space[position:].endswith(last)

    def reading(self, space: str, field: str = "space") -> "Readable":
        """Permission to read a space. Raises `ForbiddenError`, naming `field`, if there is none."""
        if not self.may_read(check_id(space, field)):
            raise ForbiddenError(
                f"This key is limited to spaces that match {self.spaces!r}.", field=field
            )
        return Readable(space, self)

    def writing(self, space: str) -> "Writable":
        """Permission to change a space. Raises `ForbiddenError` if there is none."""
        self.reading(space)
        if self.read_only:
            raise ForbiddenError("This key is read-only; use one that may write.")
        return Writable(space, self)

    def administering(self) -> "Administrator":
        """Permission to manage the installation. Raises `ForbiddenError` if there is none."""
        if self.read_only or self.spaces != "*":
            raise ForbiddenError("Only an unrestricted key may do this.")
        return Administrator(self)


@dataclass(frozen=True, slots=True)
class Readable:
    """Proof that `caller` may read the space with this name."""

    name: str
    caller: Caller


@dataclass(frozen=True, slots=True)
class Writable(Readable):
    """Proof that `caller` may also change the space."""


@dataclass(frozen=True, slots=True)
class Administrator:
    """Proof that `caller` may manage keys and the installation as a whole."""

    caller: Caller
