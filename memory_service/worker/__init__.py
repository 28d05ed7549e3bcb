"""The background worker, and its jobs: indexing, erasing, summarising and reviewing.

Start at `job_steps.py`, which says what a job's code must offer, and `runner.py`, which takes jobs
from the queue and runs them. `indexing.py` is the job that follows every write.
"""
