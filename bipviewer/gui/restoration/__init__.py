"""Whole pictures: the features at work."""

from bipviewer.gui.restoration.view import RestorationView

__all__ = ["RestorationView"]
