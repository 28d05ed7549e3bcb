"""Pure functions over text: chunking, keywords, tokens, dates and redaction.

The modules stand alone. A write meets `redaction`, and then `chunking.py` and `keywords.py`. A
query meets `keywords.py` and `dates.py`, and every budget is counted by `tokens.py`.
"""
