"""Reads chat exports, notes and our own exports, and sends them to a space."""
