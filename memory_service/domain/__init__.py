"""Values and errors that every layer shares. It uses no third-party library.

Start with `memory.py`, which defines what is stored, and `access.py`, which says who may use it.
"""
