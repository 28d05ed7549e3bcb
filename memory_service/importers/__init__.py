"""Reads chat histories, notes and our own exports, and sends them to a space.

Start at `reading.read_file`. It opens each file of a folder or zip (`files.py`) as text
(`sources.py`), and has the module of `formats/` that recognises it yield the values in
`records.py`. `sending.Importer` then writes those through the client.
"""
