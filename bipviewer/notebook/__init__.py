"""For scripts and notebooks: drawing features, and opening the window on them."""

from bipviewer.notebook.exploring import explore
from bipviewer.notebook.showing import as_html, show

__all__ = ["as_html", "explore", "show"]
