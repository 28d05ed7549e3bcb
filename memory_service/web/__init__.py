"""What the HTTP transports share: the caller, request bodies and error responses.

A request passes `request_log.py` and then `guard.py`. Its route takes the caller and the use cases
from `dependencies.py`, and `problems.py` turns any error into a response.
"""
