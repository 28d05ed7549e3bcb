"""Reading the turns that led to a stored one, for a client that does not resend them."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import sqlalchemy as sa

from memory_service.domain.memory import Memory
from memory_service.domain.space import Space
from memory_service.store import identity
from memory_service.store.chat_turns import Place, place_of
from memory_service.store.database import Transaction
from memory_service.store.memories import by_pks, with_originals
from memory_service.store.schema import memories
from memory_service.store.visibility import SPOKEN, Condition, live

_m = memories.c
_MOST_TURNS = 1024
_MOST_CHARACTERS = 16_000_000
# A long session is read from a multiple of this, so that the path's start seldom moves.
_STEP = 256


def leading_to(tx: Transaction, space: Space, last: Place, most: int) -> tuple[Memory, ...]:
    """List a turn and those before it, `most` in all, oldest first and with their originals.

    Other branches are left out, and so are the oldest turns of a very long conversation.
    """
    pks, size = list[int](), 0
    for row in islice(_back_from(tx, space, last), min(most, _MOST_TURNS)):
        if (size := size + row.size) > _MOST_CHARACTERS and pks:
            break
        pks.append(row.pk)
    loaded = by_pks(tx, pks)
    return with_originals(tx, [loaded[pk] for pk in reversed(pks) if pk in loaded])


def latest_answer(tx: Transaction, space: Space, question: str) -> str | None:
    """Find the id of the latest answer to a turn."""
    place = place_of(tx, space, question)
    answer = place and _latest_after(tx, space, place, _m.role == "assistant")
    return answer.id if answer else None


def latest_saying(
    tx: Transaction, space: Space, before: Place, keys: Iterable[str]
) -> Place | None:
    """Find the latest turn that comes right after another and has one of these keys."""
    hashes = [each for key in keys for each in identity.under_each_secret(space, key)]
    return _latest_after(tx, space, before, _m.content_hash.in_(hashes))


def _latest_after(tx: Transaction, space: Space, before: Place, chosen: Condition) -> Place | None:
    later = live(space), _m.session == before.session, _m.seq > before.seq
    right_after = (_m.follows == before.id) | (_m.follows.is_(None) & (_m.seq == before.seq + 1))
    query = sa.select(_m.id, _m.session, _m.seq).where(*later, right_after, chosen)
    row = tx.row(query.order_by(_m.seq.desc()).limit(1))
    return None if row is None else Place(*row)


def _back_from(tx: Transaction, space: Space, last: Place) -> Iterator[Any]:
    """Yield a turn, then the one that it `follows` or else its neighbour, and so on."""
    floor = (last.seq // _STEP + 1) * _STEP - _MOST_TURNS
    size = (_m.size + sa.func.coalesce(_m.original_size, 0)).label("size")
    chosen = live(space), SPOKEN, _m.session == last.session, _m.seq.between(floor, last.seq)
    outline = sa.select(_m.pk, _m.id, _m.follows, size).where(*chosen)
    rows = tx.rows(outline.order_by(_m.seq.desc()))
    unread, wanted = {row.id for row in rows}, None
    for row in rows:
        unread.remove(row.id)
        if wanted not in (None, row.id):
            continue
        yield row
        wanted = row.follows if row.follows in unread else None
        if row.follows and not wanted and (trunk := place_of(tx, space, row.follows)):
            yield from _back_from(tx, space, trunk) if trunk.session != last.session else ()
            return
