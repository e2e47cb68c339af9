"""Choosing data, and opening a dictionary."""

from bipviewer.gui.data.dialog import DataDialog
from bipviewer.gui.data.dictionary import open_dictionary

__all__ = ["DataDialog", "open_dictionary"]
