"""Sweeps and the papers' experiments, from the window."""

from bipviewer.gui.experiments.menu import ExperimentsMenu

__all__ = ["ExperimentsMenu"]
