"""Who is calling, and the proof that they may touch a space.

Every use case takes a `Readable` or a `Writable`, never a bare name, and only a `Caller` hands
those out. A route that forgets to check the key therefore does not type-check.
"""

from dataclasses import dataclass

from memory_service.domain.errors import ForbiddenError
from memory_service.domain.ids import check_id


@dataclass(frozen=True, slots=True)
class Caller:
    """`id` names the key in the audit log. In `spaces`, `*` is the only wildcard."""

    id: str
    spaces: str = "*"
    read_only: bool = False

    def may_read(self, space: str) -> bool:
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
        if not self.may_read(check_id(space, field)):
            raise ForbiddenError(
                f"This key is limited to spaces that match {self.spaces!r}.", field=field
            )
        return Readable(space, self)

    def writing(self, space: str) -> "Writable":
        self.reading(space)
        if self.read_only:
            raise ForbiddenError("This key is read-only; use one that may write.")
        return Writable(space, self)

    def administering(self) -> "Administrator":
        if self.read_only or self.spaces != "*":
            raise ForbiddenError("Only an unrestricted key may do this.")
        return Administrator(self)


@dataclass(frozen=True, slots=True)
class Readable:
    name: str
    caller: Caller


@dataclass(frozen=True, slots=True)
class Writable(Readable):
    pass


@dataclass(frozen=True, slots=True)
class Administrator:
    caller: Caller
