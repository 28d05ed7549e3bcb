"""Fetching many narrow rows as one JSON value.

SQLite's driver lets go of the interpreter at every row, and then waits for other threads to give it
back. A single row is made in one go, while those threads run on another core.
"""

import json
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from memory_service.store.database import Transaction


class JsonRows(FunctionElement[str]):
    """An aggregate of its arguments: an array with an array for each row, in no set order."""

    inherit_cache = True
    type = sa.Text()


@compiles(JsonRows, "sqlite")
def _in_sqlite(rows: JsonRows, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_group_array(json_array({compiler.process(rows.clauses, **options)}))"


@compiles(JsonRows)
def _in_postgresql(rows: JsonRows, compiler: SQLCompiler, **options: Any) -> str:
    return f"json_agg(json_build_array({compiler.process(rows.clauses, **options)}))::text"


def fetch_json_rows(tx: Transaction, query: sa.Executable, values: Mapping[str, Any]) -> list[Any]:
    """Run a query that selects `JsonRows`, and give those rows."""
    return list(json.loads(tx.value(query, values) or "[]"))
