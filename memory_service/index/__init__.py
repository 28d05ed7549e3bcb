"""The search index: Qdrant, embedded or on a server. It can be rebuilt from the database.

Start at `protocol.py`, which `embedded.py` and `remote.py` both implement. No Qdrant type leaves
this package.
"""
