"""Forgetting a subject: previewing the memories that match, and erasing them all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from memory_service.domain.access import Readable, Writable
from memory_service.domain.errors import InvalidError
from memory_service.domain.filter import Filter
from memory_service.domain.space import Space
from memory_service.service.erasure import Erasure
from memory_service.store import audit, erasure, identity, memories, scanning, sessions
from memory_service.store.database import Database, Transaction
from memory_service.store.spaces import Spaces

_AT_ONCE = 1000  # memories in one transaction, during which other writes wait


@dataclass(frozen=True, slots=True)
class Kept:
    """A scratchpad block or a session's title that holds the words, and is not erased."""

    type: Literal["scratchpad", "title"]
    session: str | None
    name: str | None


@dataclass(frozen=True, slots=True)
class Forgotten:
    """The `ids` that were erased or would be, in the order written.

    `erasure` is None in a preview, and for a space that does not exist.
    """

    ids: tuple[str, ...] = ()
    kept: tuple[Kept, ...] = ()
    erasure: Erasure | None = None


@dataclass(frozen=True, slots=True)
class Forgetting:
    """Works on the memories that pass a filter and, if `ids` are given, are among those."""

    database: Database
    spaces: Spaces

    def preview(
        self, access: Readable, only: Filter, ids: Sequence[str] | None = None
    ) -> Forgotten:
        """Say what `forget` would erase."""
        _check_condition(only, ids)
        with self.database.read() as tx:
            if (space := self.spaces.find(tx, access.name)) is None:
                return Forgotten()
            found = _matches(tx, space, only, ids)
            titles = _titles_of(tx, space, only, list(found))
            return Forgotten(tuple(found.values()), _kept(tx, space, only, but=titles))

    def forget(self, access: Writable, only: Filter, ids: Sequence[str] | None = None) -> Forgotten:
        """Erase what matches, with what was derived from it and its sessions' titles that match.

        It goes in batches, so if it fails, calling it again erases the rest. The newest go first,
        so that a reviewer's note is erased for good, rather than with its source to be rewritten.
        """
        doomed = self.preview(access, only, ids).ids
        erased: list[str] = []
        for some in memories.in_batches(doomed[::-1], _AT_ONCE):
            erased += reversed(self._erase(access, only, some))
        with self.database.read() as tx:
            if (space := self.spaces.find(tx, access.name)) is None:
                return Forgotten(tuple(reversed(erased)))
            return Forgotten(tuple(reversed(erased)), _kept(tx, space, only), Erasure(space.pk))

    def _erase(self, access: Writable, only: Filter, ids: Sequence[str]) -> list[str]:
        """Erase those that still match, as any of them may have been edited since it was found."""
        with self.database.write() as tx:
            space = self.spaces.find(tx, access.name, lock=True)
            if space is None or not (found := _matches(tx, space, only, ids)):
                return []
            erasure.erase(tx, space, [*found, *_titles_of(tx, space, only, list(found))])
            audit.record(tx, access.caller.id, "forget", space.name, str(len(found)))
        return list(found.values())


def _check_condition(only: Filter, ids: Sequence[str] | None) -> None:
    if only.text is not None and not only.text.strip():
        raise InvalidError("q is blank, so nearly every memory would match.", field="q")
    if only == Filter() and ids is None:
        raise InvalidError(
            "Say what to forget, with q, ids or filter. To erase everything, delete the space."
        )


def _matches(
    tx: Transaction, space: Space, only: Filter, ids: Sequence[str] | None
) -> dict[int, str]:
    """Map the `pk` of each match to its id, in the order written."""
    if ids is not None:
        only = replace(
            only, pks=tuple(pk for pk, _ in identity.ids_in_use(tx, space, ids).values())
        )
    return {pk: memory_id for pk, _, _, memory_id in scanning.scan(tx, space, only)}


def _titles_of(tx: Transaction, space: Space, only: Filter, pks: Sequence[int]) -> list[int]:
    """Find the titles that hold the words, among those of these memories' sessions."""
    if only.text is None:
        return []
    ids = [sessions.title_id(name) for name in sessions.holding(tx, pks)]
    return list(_matches(tx, space, Filter(kinds=("title",), text=only.text), ids))


def _kept(tx: Transaction, space: Space, only: Filter, but: Sequence[int] = ()) -> tuple[Kept, ...]:
    if only.text is None:
        return ()
    others = Filter(kinds=("scratchpad", "title"), text=only.text)
    pks = _matches(tx, space, others, None).keys() - set(but)
    return tuple(
        Kept("title" if each.kind == "title" else "scratchpad", each.session, each.key)
        for _, each in sorted(memories.by_pks(tx, pks).items())
    )
