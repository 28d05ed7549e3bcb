"""Gives Claude Code and Codex memory, by answering the events of their hooks.

Start at `answering.answer`. It runs before every prompt, so it loads the Python client and the
readers of transcripts (`storing.py`) only when there is something to store.
"""
