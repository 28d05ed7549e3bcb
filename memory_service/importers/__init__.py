"""Reads chat exports, notes and our own exports, and sends them to a space.

Start at `reading.read_file`. It opens a file as text (`sources.py`), tells its format, and yields
the values in `records.py`. `sending.Importer` then writes those through the client.
"""
