"""Renewing this worker's leases, and ending those of workers that have died.

No time of day is compared, since a clock can be stepped and machines disagree. Each renewal changes
a lease's mark, and a lease has lapsed once `LOOKS` looks in a row have found its mark unchanged.
A look that fails starts the count again, so an outage of the database costs nobody a lease.
"""

from memory_service.store import jobs
from memory_service.store.database import Database

LOOKS = 4  # in the time that a lease lasts


class Leases:
    """The tokens of the leases that this worker holds, and what it has seen of all the others."""

    def __init__(self, database: Database) -> None:
        self.held: set[str] = set()
        self._database = database
        self._unchanged_for: dict[jobs.LeaseMark, int] = {}

    def look(self) -> None:
        """Renew the leases that are held, and release any that nobody renews."""
        earlier, self._unchanged_for = self._unchanged_for, {}
        if tokens := self.held.copy():
            with self._database.write() as tx:
                jobs.renew(tx, tokens)
        with self._database.read() as tx:
            seen = {mark: earlier.get(mark, -1) + 1 for mark in jobs.lease_marks(tx)}
        if lapsed := [mark for mark, looks in seen.items() if looks >= LOOKS]:
            with self._database.write() as tx:
                for mark in lapsed:
                    jobs.release_lapsed(tx, mark)
        self._unchanged_for = seen
