"""Builds the running service from its settings.

Start at `serve` in `run.py`. It opens the database and the index (`storage.py`), builds the use
cases and the worker (`runtime.py`), and puts the HTTP application (`app.py`) in front of them.
"""
