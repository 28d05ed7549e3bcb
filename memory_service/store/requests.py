"""Where the requests are in users' turns. A row holds no text, and is deleted with its turn."""

from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa

from memory_service.domain.memory import Span
from memory_service.store.database import Transaction
from memory_service.store.list_parameters import numbers
from memory_service.store.memories import existing
from memory_service.store.schema import jobs, memories, requests

_m, _r = memories.c, requests.c
_LISTED = _m.pk.in_(numbers("pks"))
_FORGET = requests.delete().where(_r.memory.in_(numbers("pks")))
_STAMP = memories.update().where(_LISTED)
_KNOWN = (
    sa.select(_m.pk, _r.start, _r.end)
    .outerjoin_from(memories, requests, _r.memory == _m.pk)
    .where(_LISTED, _m.labelled == sa.bindparam("version"))
)


def record(tx: Transaction, found: Mapping[int, Sequence[Span]], version: int) -> None:
    """Replace the requests of some turns, by `pk`, and note which heads read them."""
    if pks := list(existing(tx, found)):
        tx.run(_FORGET, {"pks": pks})
        rows = [{"memory": pk, **span._asdict()} for pk in pks for span in found[pk]]
        tx.run_each(requests.insert(), rows)
        tx.run(_STAMP, {"pks": pks, "labelled": version})


def known(tx: Transaction, pks: Collection[int], version: int) -> dict[int, list[Span]]:
    """Give the requests of those turns that this version of the heads has labelled."""
    found: dict[int, list[Span]] = {}
    for pk, start, end in tx.rows(_KNOWN, {"pks": list(pks), "version": version}):
        spans = found.setdefault(pk, [])
        if start is not None:
            spans.append(Span(start, end))
    return found


def unlabelled(tx: Transaction, version: int, pks: range) -> dict[int, int]:
    """Map to their spaces the users' turns in a range that lack labels, and are not queued."""
    queued = sa.exists().where(jobs.c.topic == "index", jobs.c.subject == _m.pk)
    query = sa.select(_m.pk, _m.space).where(_m.pk >= pks.start, _m.pk < pks.stop, ~queued)
    rows = tx.rows(query.where(_m.role == "user", _m.labelled.is_distinct_from(version)))
    return {row.pk: row.space for row in sorted(rows)}


def last_pk(tx: Transaction) -> int:
    """Give the `pk` of the newest memory, or 0 if there is none."""
    return int(tx.value(sa.select(sa.func.max(_m.pk))) or 0)
