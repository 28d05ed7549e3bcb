"""Keeps a service busy with many clients, then overloads it, and reports how it answered.

Start at `run.py`. `traffic.py` sends the requests, and `summary.py` reduces them to figures.
"""
