"""Measures how fast the service is, beside a plain stack of the same model and Qdrant.

Start at `command.py`, which lists the benchmarks. Each yields `Measurement`s.
"""
