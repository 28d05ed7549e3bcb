"""Benchmarks that drive the real service over HTTP.

Start at `__main__.py`, which lists the commands. `recall.py` is the main one, and each of the
others has a package with a `command.py`.
"""
