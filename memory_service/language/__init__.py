"""Reading what kind of thing a text says, in any language, with small fitted models.

Start with `heads.py`, the one interface to those models. `sentences.py` cuts a text into the
sentences that they read, and `python -m evals heads` fits them.
"""
