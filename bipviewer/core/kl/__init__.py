"""Kept for pickles, which name the module of their class."""
