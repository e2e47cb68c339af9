"""Bytes into files."""
