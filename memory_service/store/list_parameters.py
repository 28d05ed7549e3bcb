"""Passing a list as one parameter, so that a statement can be built once and reused.

SQLAlchemy writes `IN (?, ?, …)` out again at every call, and the database parses it again for each
length of list. That takes longer than most of the reads that use it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

# The column of `numbers`. SQLite gives it this name, and PostgreSQL that of its table.
NUMBER = sa.column("value", sa.BigInteger)
_NUMBERS = sa.ARRAY(sa.BigInteger).with_variant(sa.JSON(), "sqlite")
_STRINGS = sa.ARRAY(sa.Text).with_variant(sa.JSON(), "sqlite")


class _Each(FunctionElement[int]):
    inherit_cache = True


@compiles(_Each, "sqlite")
def _in_sqlite(each: _Each, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_each({compiler.process(each.clauses, **options)})"


@compiles(_Each)
def _in_postgresql(each: _Each, compiler: SQLCompiler, **options: Any) -> str:
    return f"unnest({compiler.process(each.clauses, **options)})"


def numbers(given: str | Sequence[int]) -> sa.Select[Any]:
    """Select a row for each number in a list, or in the list bound to a parameter of this name."""
    name, value = (given, None) if isinstance(given, str) else (None, list(given))
    table = _Each(sa.bindparam(name, value, _NUMBERS, required=value is None)).alias(NUMBER.name)
    return sa.select(NUMBER).select_from(table)


def strings(parameter: str) -> sa.Select[Any]:
    """Select a row for each string in the list that is bound to `parameter`."""
    table = _Each(sa.bindparam(parameter, type_=_STRINGS)).alias(NUMBER.name)
    return sa.select(sa.column(NUMBER.name, sa.Text)).select_from(table)


def one_of(column: sa.ColumnElement[str], constants: Iterable[str]) -> sa.ColumnElement[bool]:
    """Build `column IN (…)` from constants, which need no expansion at each call."""
    return column.in_([sa.literal(constant) for constant in constants])
