"""How L1 codes, KL codes and projections follow a changing input."""

from bipviewer.gui.stability.view import StabilityView

__all__ = ["StabilityView"]
