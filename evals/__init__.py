"""Benchmarks that drive the real service over HTTP."""
