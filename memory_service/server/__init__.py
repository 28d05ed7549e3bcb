"""Builds the running service from its settings."""
