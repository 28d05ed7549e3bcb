"""Breaks a running service again and again, and checks that it keeps its promises.

Start at `run.py`. It injects faults (`injection.py`) into a service (`harness.py`), while clients
(`checking_clients.py`) compare each response with what they were promised (`expectations.py`).
"""
