"""A feature at a large size, with its spectrum and its Gabor fit."""

import math

import numpy as np
from PySide6.QtWidgets import QWidget

from bipviewer.core.arrays import Array
from bipviewer.core.spaces import Shape
from bipviewer.export.tiles.colouring import GridStyle
from bipviewer.gui.views.inspectors.feature_report import Form
from bipviewer.gui.widgets.basics import STRETCH, column, row
from bipviewer.gui.widgets.drawing import heat, shared_scale_tiles
from bipviewer.gui.widgets.facts import Facts
from bipviewer.gui.widgets.tile_panel import Tile, TilePanel

_FIT = {
    "Explains": "The share of the feature's energy that the fitted Gabor function explains.",
    "Angle": "The orientation of its stripes, anticlockwise from the horizontal.",
    "Cycles/px": "The frequency of its stripes, in cycles per pixel.",
    "Phase": "0° is a bright bar, 180° a dark one, and ±90° an edge.",
    "σ": "The envelope's standard deviation across × along the stripes, in pixels.",
    "nx": "The envelope's width across the stripes, in periods.",
    "ny": "The envelope's length along the stripes, in periods.",
}
_FORM = {
    "Extent": "The root-mean-square distance of the feature's energy from its centre.",
    "Spectral peak": "The orientation and frequency of the stripes that it responds to most.",
}


class FormSection(QWidget):
    """The part of the feature inspector that needs pixels."""

    def __init__(self) -> None:
        super().__init__()
        self.pictures = TilePanel("The feature and its spectrum", 2)
        self.fit_picture = TilePanel("The fitted Gabor function", 1)
        self.fit_facts, self.facts = Facts(_FIT), Facts(_FORM)
        fit = row(column(self.fit_picture, STRETCH), column(self.fit_facts, STRETCH))
        fit.setStretch(0, 1)
        fit.setStretch(1, 1)
        self.setLayout(column(self.pictures, fit, self.facts, spacing=8))

    def show_form(self, feature: Array, form: Form, shape: Shape, style: GridStyle) -> None:
        """Show a feature, and what was measured of it."""
        peak = float(np.abs(feature).max())
        own, fitted = shared_scale_tiles(np.array([feature, form.fitted]), shape, style, peak)
        axes = "Zero frequency is in the middle, and the edges are at 0.5 cycles per pixel."
        spectrum = Tile(heat(form.spectrum, form.spectrum.max()), "Spectrum", axes, smooth=True)
        self.pictures.set_tiles([Tile(own, "Feature"), spectrum])
        gabor, geometry = form.gabor, form.geometry
        is_dot = math.isnan(geometry.frequency[0])
        verdict = "" if gabor.is_good else " (no stripes)" if is_dot else " (left out)"
        self.fit_picture.set_tiles([Tile(fitted, f"Gabor fit{verdict}")])
        parameters = (
            f"{gabor.orientation:.0f}°",
            f"{gabor.frequency:.2f}",
            f"{round(gabor.phase)}°".replace("-", "−"),
            f"{gabor.width:.1f} × {gabor.length:.1f}",
            f"{gabor.nx:.2f}",
            f"{gabor.ny:.2f}",
        )
        self.fit_facts.set_values(
            f"{gabor.quality:.0%}", *(p if gabor.is_good else "–" for p in parameters)
        )
        tuning = f"{geometry.orientation[0]:.0f}°, {geometry.frequency[0]:.2f} cycles/px"
        self.facts.set_values(
            f"{geometry.extent[0]:.2f} px" if peak else "–", "None" if is_dot else tuning
        )
