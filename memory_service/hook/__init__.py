"""Gives Claude Code and Codex memory, by answering the events of their hooks.

Start at `answering.answer`. It runs before every prompt, so this package is a client of the
service, and loads the readers of transcripts (`storing.py`) only when a turn has ended.
"""
