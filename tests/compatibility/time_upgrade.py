"""Times the upgrade of 100,000 chat turns, which a release writes, on SQLite and on PostgreSQL.

git archive 51ce40a --prefix=release/ | tar -x
python -m tests.compatibility.time_upgrade release
"""

import os
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from evals.postgres import find_programs, throwaway_postgres
from memory_service.store.database import Database
from memory_service.store.migrations import migrate

# Run by the release: 2,000 sessions of 50 turns, each of about 300 characters.
FILL = """
import pathlib, sys
from dataclasses import replace
from memory_service.domain.memory import Draft
from memory_service.service.chat.turns import Turn
from memory_service.store import writes
from memory_service.store.database import Database
from memory_service.store.migrations import migrate
from memory_service.store.spaces import Spaces

where = sys.argv[1]
database = Database.postgresql(where) if "://" in where else Database.sqlite(pathlib.Path(where))
migrate(database)
for first in range(0, 100_000, 1000):
    drafts = []
    for n in range(first, first + 1000):
        role, text = ("user", "assistant")[n % 2], f"Turn {n}. " + "Some more words. " * 17
        draft = Draft(kind="message", session=f"s{n // 50}", role=role, text=text)
        metadata = {"follows": drafts[-1].id} if n % 2 else {}
        drafts.append(replace(draft, id=f"{Turn.of(draft).key}-1", metadata=metadata))
    with database.write() as tx:
        writes.add(tx, Spaces().find_or_create(tx, "sam"), drafts)
        tx.connection.exec_driver_sql("DELETE FROM jobs")
"""


def seconds_to_upgrade(release, where, database):
    environment = os.environ | {"PYTHONPATH": str(release)}
    subprocess.run([sys.executable, "-c", FILL, where], cwd=release, env=environment, check=True)
    with closing(database):
        started = time.perf_counter()
        migrate(database)
        return time.perf_counter() - started


if __name__ == "__main__":
    source = Path(sys.argv[1]).resolve()
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "memory.db")
        print(
            f"SQLite: {seconds_to_upgrade(source, file, Database.sqlite(file)):.1f} s", flush=True
        )
    with throwaway_postgres(find_programs(), durable=True) as server:
        url = server.new_database()
        print(f"PostgreSQL: {seconds_to_upgrade(source, url, Database.postgresql(url)):.1f} s")
