"""The knobs of every export. Each kind of export reads a few of them."""

from dataclasses import dataclass

from bipviewer.core.errors import InputError
from bipviewer.core.knobs import Knob
from bipviewer.core.measures import CUTOFF_MULTIPLES
from bipviewer.export.tiles.colouring import GridStyle

RUN_PLOTS = {
    "bits": "Bits against error, all four panels",
    "feature-bits": "Feature bits against error",
    "active-codes": "Active codes against error",
    "total-bits": "Total bits against error",
    "coded-size": "Coded size against error",
    "learning": "Learning curve of the error",
    "objective": "Learning curve of the objective",
    "method": "The method's own curve",
}
POPULATION_PLOTS = {
    "population": "Population, all five panels",
    "tuning": "Orientation and frequency",
    "envelope": "Gabor envelope",
    "extent": "Spatial extent",
    "tiling": "Tiling of the patch",
    "usage": "Usage",
}


@dataclass(frozen=True, kw_only=True)
class ExportOptions(GridStyle):
    """How to draw, beside the colours and contrast of a `GridStyle`."""

    order: str = Knob(
        "Order",
        "The order of the features in a grid.",
        choices=("index", "usage", "size", "orientation", "frequency"),
    ).field("index")
    scale: int = Knob(
        "Scale", "How many pixels wide each pixel of a feature is.", valid=(1, 64), slider=(1, 16)
    ).field(4)
    columns: int = Knob(
        "Columns (0 is automatic)",
        "How many features share a row. With 0 the grid is about square.",
        valid=(0, 4096),
        slider=(0, 40),
    ).field(0)
    frames: int = Knob(
        "Frames", "How many pictures the animation has.", valid=(2, 1000), slider=(10, 200)
    ).field(60)
    frame_rate: int = Knob(
        "Frames a second", "How quickly the animation plays.", valid=(1, 50)
    ).field(15)
    max_alpha: float = Knob(
        "Highest overlap",
        "Where α ends.",
        symbol="α",
        valid=(1e-6, 100),
        slider=(0.01, 1),
        log=True,
    ).field(0.3)
    top_words: int = Knob(
        "Words", "How many words to list for each feature.", valid=(1, 1000), slider=(1, 50)
    ).field(10)
    plot: str = Knob("Plot", "What to plot.", choices=(*RUN_PLOTS, *POPULATION_PLOTS)).field("bits")
    cutoff_multiple: float = Knob(
        "Cut-off", "Count the bits of entries above this multiple of the usual cut-off."
    ).field(1.0)
    report_cutoffs: bool = Knob(
        "The report's cut-offs",
        "Count RBMs at a tenth of the other methods' cut-off, as the report does. "
        "Their bits then do not compare with the others'.",
    ).field(False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.cutoff_multiple not in CUTOFF_MULTIPLES:
            raise InputError(
                "Cut-off (cutoff_multiple) must be one of "
                f"{', '.join(map(str, CUTOFF_MULTIPLES))}, not {self.cutoff_multiple}."
            )
