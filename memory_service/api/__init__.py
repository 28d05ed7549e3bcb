"""The REST API: one module of routes for each resource.

A route checks its request, calls one use case of `service`, and shapes the answer. Start at
`routers.py`, which lists the modules, and then read `writes.py` and `recall.py`. The docstrings of
routes and models are published in the OpenAPI spec.
"""
