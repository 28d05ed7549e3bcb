"""Naming the tool behind a result. In most providers' messages, only the call has the name."""

import json
from dataclasses import replace

import sqlalchemy as sa

from memory_service.domain.memory import Memory
from memory_service.store.bodies import parts_from_json
from memory_service.store.database import Transaction
from memory_service.store.schema import bodies, memories

_m, _result = memories.c, memories.alias("result").c
_TURNS_BACK = 100  # parallel calls have a turn for each result

_EARLIER_CALLS = (
    sa.select(bodies.c.parts)
    .where(_result.pk == sa.bindparam("pk"), _m.session == _result.session, bodies.c.pk == _m.pk)
    .where(_m.seq.between(_result.seq - _TURNS_BACK, _result.seq), _m.role == "assistant")
    .order_by(_m.seq.desc())
)


def with_tool_names(tx: Transaction, memory: Memory) -> Memory:
    """Give each of a turn's unnamed results the name in the nearest earlier call with its id."""
    unnamed = {p.call_id for p in memory.parts if p.type == "tool_result" and not p.tool} - {None}
    if not unnamed:
        return memory
    names: dict[str | None, str | None] = {}
    for parts in tx.values(_EARLIER_CALLS.params(pk=memory.pk)):
        for part in parts_from_json(json.loads(parts)):
            if part.type == "tool_call" and part.call_id in unnamed:
                names.setdefault(part.call_id, part.tool)
        if len(names) == len(unnamed):
            break
    named = (replace(part, tool=part.tool or names.get(part.call_id)) for part in memory.parts)
    return replace(memory, parts=tuple(named))
