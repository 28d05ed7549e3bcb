"""The SQL record, on SQLite or PostgreSQL: the one source of truth.

Start with `schema.py` for the tables, then `writes.py`, `memories.py` and `erasure.py` for storing,
reading and erasing. Functions take the caller's `Transaction` and never commit it. No SQLAlchemy
type leaves this package.
"""
