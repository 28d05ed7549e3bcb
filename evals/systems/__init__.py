"""The systems that the recall eval compares: the service and the baselines.

Start at `protocol.py`, which says what each must provide.
"""
