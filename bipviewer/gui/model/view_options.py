"""How the runs are shown, as opposed to what they are."""

from dataclasses import dataclass, field

from bipviewer.export.tiles.colouring import GridStyle

GRID_ORDERS = ("index", "usage", "size", "orientation", "frequency")


@dataclass(frozen=True)
class ViewOptions:
    """Choices that the views share, and that exports follow."""

    grid_style: GridStyle = field(default_factory=GridStyle)
    grid_order: str = "index"
    bits_panel: str = "feature-bits"  # a key of `BITS_PANELS`
    cutoff_multiple: float = 1  # one of `CUTOFF_MULTIPLES`
    report_cutoffs: bool = False  # RBMs are counted at a tenth of the cut-off
    learning_curve: str = "method"  # its own curve, if it has one; or "error" or "objective"
