"""Judges what the context route puts in a prompt.

`command.py` scores it on labelled cases. `preview.py` shows it for a user's own conversations.
"""
