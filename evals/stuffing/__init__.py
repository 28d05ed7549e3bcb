"""Measures whether a model obeys an old request that is recalled beside the fact it needs.

Start at `command.py`. It puts each case (`cases.py`) into a prompt in four ways (`prompts.py`), has
a model answer (`models.py`), and scores the answers (`scores.py`).
"""
