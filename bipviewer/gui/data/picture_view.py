"""One picture, or a sheet of small ones, as large as the room allows."""

import math
from collections.abc import Iterable

from PySide6.QtCore import QRect, QSize
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from bipviewer.core.arrays import Array
from bipviewer.gui.feature_grid import rgb_image

_GAP = 3


class PictureView(QWidget):
    """Shows as many full rows of its pictures as fit in `columns` columns."""

    def __init__(self, name: str, columns: int = 1) -> None:
        super().__init__(accessibleName=name)
        self.images: list[QImage] = []
        self._columns = columns
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(160, 80)

    def set_pictures(self, pictures: Iterable[Array]) -> None:
        """Show H×W×3 arrays of bytes, all of one shape."""
        self.images = [rgb_image(picture) for picture in pictures]
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.images:
            return
        source = self.images[0].size()
        room = (self.width() + _GAP) // self._columns - _GAP
        zoom = min(room / source.width(), self.height() / source.height())
        tile = QSize(*(max(1, math.floor(zoom * s)) for s in (source.width(), source.height())))
        rows = (self.height() + _GAP) // (tile.height() + _GAP)
        with QPainter(self) as painter:
            painter.setOpacity(1 if self.isEnabled() else 0.35)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, zoom < 2)
            for index, image in enumerate(self.images[: rows * self._columns]):
                down, across = divmod(index, self._columns)
                place = QRect(across * (room + _GAP), down * (tile.height() + _GAP), 0, 0)
                place.setSize(tile)
                painter.drawImage(place, image)
