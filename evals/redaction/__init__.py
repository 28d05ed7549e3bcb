"""Measures redaction: secrets that it misses, and harmless text that it changes.

Start at `command.py`. Change the rules by looking at the tuning half of the cases only.
"""
