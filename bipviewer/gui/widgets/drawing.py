"""Samples, maps and numbers as the inspectors show them."""

import dataclasses

import numpy as np
from PySide6.QtWidgets import QLabel

from bipviewer.core.spaces import Atoms, Shape

# isort: split
# After PySide6, or pyqtgraph would pick PyQt where that is installed too.
import pyqtgraph as pg

from bipviewer.core.arrays import Array
from bipviewer.export.tiles.colouring import GridStyle, feature_tiles
from bipviewer.gui.widgets.icons import dot_icon


def own_scale_tiles(atoms: Atoms, style: GridStyle) -> Array:
    """Return tiles in the grids' colours, each stretched to the full scale."""
    return feature_tiles(atoms.rows, atoms.space.shape, dataclasses.replace(style, contrast="each"))


def shared_scale_tiles(rows: Array, shape: Shape, style: GridStyle, peak: float) -> Array:
    """Return tiles whose scale ends at ±`peak`, so that they can be compared."""
    with_ruler = np.vstack([np.clip(rows, -peak, peak), np.full(rows.shape[1], peak)])
    return feature_tiles(with_ruler, shape, dataclasses.replace(style, contrast="shared"))[:-1]


def heat(values: Array, peak: float) -> Array:
    """Return a map of values from 0 to `peak` as a picture, from dark to bright."""
    return pg.colormap.get("magma").map(values / (peak or 1))[..., :3]


def signed(value: float) -> str:
    """Return a weight in a few characters, with its sign."""
    decimals = 0 if abs(value) >= 10 else 1 if abs(value) >= 1 else 2
    text = f"{value:+.0e}" if 0 < abs(value) < 0.005 else f"{value:+.{decimals}f}"
    return text.replace("e-0", "e-").replace("-", "−")


def show_dot(dot: QLabel, colour: str) -> None:
    """Make `dot` a disc of a run's colour."""
    dot.setPixmap(dot_icon(colour).pixmap(14))
