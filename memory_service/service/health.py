"""The health check and the queue's metrics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from memory_service.domain.errors import UnavailableError
from memory_service.domain.times import utc_now
from memory_service.index.protocol import Index
from memory_service.store import backlog, installation
from memory_service.store.database import Database
from memory_service.store.jobs import Task


@dataclass(frozen=True)
class Health(Collector):
    database: Database
    index: Index

    def check(self) -> list[str]:
        """List the parts that are degraded.

        Only a database that is down raises an error, since writes need nothing else.
        """
        with self.database.read() as tx:
            installation.get(tx, "installation")
        return [] if self._index_answers() else ["index"]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """Yield the gauges. While the database is down, those of the queue are left out."""
        try:
            queue = self._queue_gauges()
        except UnavailableError:
            queue = []
        yield from queue
        yield GaugeMetricFamily("memory_database_up", "1 if the database answers.", bool(queue))
        yield GaugeMetricFamily("memory_index_up", "1 if the index answers.", self._index_answers())

    def _queue_gauges(self) -> list[GaugeMetricFamily]:
        """Read the queue's gauges from the database, so that they show a worker that has died."""
        with self.database.read() as tx:
            queue, now = backlog.summary(tx), utc_now()
        depth = GaugeMetricFamily("memory_jobs_waiting", "Jobs in the queue.", labels=["task"])
        failed = GaugeMetricFamily("memory_jobs_failed", "Jobs given up.", labels=["task"])
        age = GaugeMetricFamily(
            "memory_oldest_job_seconds", "The age of the oldest waiting job.", labels=["task"]
        )
        for task in get_args(Task):
            waiting = [each for each in queue if each.task == task and not each.failed]
            given_up = [each for each in queue if each.task == task and each.failed]
            oldest = min((each.oldest for each in waiting), default=now)
            depth.add_metric([task], sum(each.jobs for each in waiting))
            failed.add_metric([task], sum(each.jobs for each in given_up))
            age.add_metric([task], max((now - oldest).total_seconds(), 0))  # clocks get set back
        return [depth, failed, age]

    def _index_answers(self) -> bool:
        try:
            return bool(self.index.stamp())
        except UnavailableError:
            return False
