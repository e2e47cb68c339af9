"""Runs as words, rows and arrays."""
