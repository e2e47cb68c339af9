"""Choosing data, and opening a dictionary."""
