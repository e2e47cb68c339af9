"""A whole picture, rebuilt from convolutional filters one at a time."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QWidget

from bipviewer.core.arrays import Array
from bipviewer.core.common_measure import relative_error
from bipviewer.core.spaces import PictureSpace
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import STRETCH, Throttle, column, label, row
from bipviewer.gui.widgets.knob_controls import Slider
from bipviewer.gui.widgets.tile_panel import Tile, TilePanel, shared_scale_tiles

if TYPE_CHECKING:
    from bipviewer.core.solvers.convolution import Codes

_CONTRAST = 3  # standard deviations of the picture from grey to white


@dataclass(frozen=True, eq=False)
class Rebuilding:
    """A picture as its run sees it, H×W×C, with its codes."""

    picture: Array
    filters: Array
    codes: "Codes"

    def strongest(self, stride: int) -> Array:
        """Return each filter's largest code in each square of `stride` places."""
        _, rows, columns, count = self.codes.shape
        pooled = np.zeros((-(-rows // stride), -(-columns // stride), count), np.float32)
        rising = np.argsort(np.abs(self.codes.values))
        places = self.codes.places[rising, 1:] // (stride, stride, 1)
        pooled[*places.T] = self.codes.values[rising]
        return pooled

    def ranking(self) -> Array:
        """Return the filters by the energy of their codes, from the largest."""
        squares = np.square(self.codes.values, dtype=float)
        return np.argsort(-np.bincount(self.codes.filters, squares, len(self.filters)))

    def from_filters(self, chosen: Array) -> tuple[Array, int]:
        """Return the sum of the `chosen` filters under their codes, and the number of those."""
        codes = self.codes.only(np.isin(self.codes.filters, chosen))
        return codes.pictures(self.filters)[0], len(codes.values)


class RebuildSection(QWidget):
    """The slider adds the picked filter first, and then the others from the strongest."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._shown: tuple[Rebuilding, int] | None = None
        self.slider, self.count = Slider(accessibleName="Filters added", minimum=1), label()
        self.sum = TilePanel("The picture, rebuilt from its filters", 1)
        self.parts = TilePanel("The picture and the residual", 2)
        adding = row(label("Rebuilt from filters", "title"), STRETCH, self.count)
        self.setLayout(column(adding, self.slider, self.sum, self.parts))
        self._redraw = Throttle(self, self._draw, 40)
        self.slider.valueChanged.connect(self._redraw.request)
        workspace.view_changed.connect(self._redraw.request)

    def show_picture(self, rebuilding: Rebuilding, picked: int) -> None:
        """Show a picture. A slider that was at its end stays there."""
        self._shown, was_at_end = (rebuilding, picked), self.slider.value() == self.slider.maximum()
        self.slider.setMaximum(len(rebuilding.filters))
        if was_at_end or not self.sum.tiles:
            self.slider.setValue(self.slider.maximum())
        self._draw()

    def _draw(self) -> None:
        if self._shown is None:
            return
        (rebuilding, picked), count = self._shown, self.slider.value()
        order, picture = rebuilding.ranking(), rebuilding.picture
        rebuilt, active = rebuilding.from_filters(np.r_[picked, order[order != picked]][:count])
        rows = np.array([rebuilt, picture, picture - rebuilt]).reshape(3, -1)
        error, white = relative_error(rows[1:2], rows[:1]), _CONTRAST * float(picture.std())
        space, style = PictureSpace.of(picture.shape), self._workspace.view.grid_style
        tiles = shared_scale_tiles(rows.clip(-white, white), space, style, white)
        self.count.setText("This one alone" if count == 1 else f"{count} of {len(order)}")
        caption = f"{active:,} codes for {picture[..., 0].size:,} pixels"
        self.sum.set_tiles([Tile(tiles[0], caption, smooth=True)])
        captions = "As the run sees it", f"Residual {error:.0%}"
        pairs = zip(tiles[1:], captions, strict=True)
        self.parts.set_tiles([Tile(*pair, smooth=True) for pair in pairs])
