"""Exports from the window: the menu, its dialogs, and the clipboard."""

from bipviewer.gui.exporting.actions import copy_chart, save_chart_interactively
from bipviewer.gui.exporting.menu import ExportMenu

__all__ = ["ExportMenu", "copy_chart", "save_chart_interactively"]
