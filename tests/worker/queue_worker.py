"""A worker process whose jobs only record who did them, in the table `done`.

It prints the subjects of its first batch, and holds that batch until it is sent a line.
"""

import os
import sys
import threading
from datetime import timedelta

from memory_service.server.logs import configure_logs
from memory_service.store.database import Database
from memory_service.store.migrations import migrate
from memory_service.worker import leases
from memory_service.worker.job_steps import JobStep, finish
from memory_service.worker.runner import RetryPolicy, Worker

released = threading.Event()


def run(batch):
    if not released.is_set():
        # Another worker may renew far less often than this one looks, and must keep its lease.
        leases.LOOKS = sys.maxsize
        print(*(job.subject for job in batch), flush=True)
        released.wait()
    return commit


def commit(tx, standing):
    for job in standing.current:
        tx.connection.exec_driver_sql(f"INSERT INTO done VALUES ({job.subject}, {os.getpid()})")
    finish(tx, standing)


if __name__ == "__main__":
    url, lease = sys.argv[1], timedelta(seconds=float(sys.argv[2]))
    configure_logs("text")
    database = Database.postgresql(url)
    migrate(database)
    worker = Worker(
        database, [[JobStep("keywords", run, 5)]], policy=RetryPolicy(1000, lease=lease)
    )
    worker.start()
    for _ in sys.stdin:
        released.set()
    worker.stop()
