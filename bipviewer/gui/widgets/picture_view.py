"""One picture, or a sheet of small ones, as large as the room allows."""

from collections.abc import Iterable

from PySide6.QtCore import QPoint, QRect, QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from bipviewer.core.arrays import Array
from bipviewer.gui.widgets.feature_grid import rgb_image

_GAP = 3


class PictureView(QWidget):
    """Shows all of its pictures, or as many full rows as fit in `most_columns` columns."""

    def __init__(self, name: str, most_columns: int = 1) -> None:
        super().__init__(accessibleName=name)
        self.images: list[QImage] = []
        self._most_columns = most_columns
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(160, 80)

    def set_pictures(self, pictures: Iterable[Array]) -> None:
        """Show H×W×3 arrays of bytes, all of one shape."""
        self.images = [rgb_image(picture) for picture in pictures]
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.images:
            return
        columns = next(
            (n for n in range(1, self._most_columns) if self._capacity(n) >= len(self.images)),
            self._most_columns,
        )
        tile, pitch = self._tile(columns), (self.width() + _GAP) // columns
        with QPainter(self) as painter:
            painter.setOpacity(1 if self.isEnabled() else 0.35)
            small = tile.width() < 2 * self.images[0].width()
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, small)
            for index, image in enumerate(self.images[: self._capacity(columns)]):
                down, across = divmod(index, columns)
                corner = QPoint(across * pitch, down * (tile.height() + _GAP))
                painter.drawImage(QRect(corner, tile), image)

    def _tile(self, columns: int) -> QSize:
        room = QSize((self.width() + _GAP) // columns - _GAP, self.height())
        tile = self.images[0].size().scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
        return tile.expandedTo(QSize(1, 1))

    def _capacity(self, columns: int) -> int:
        return columns * ((self.height() + _GAP) // (self._tile(columns).height() + _GAP))
