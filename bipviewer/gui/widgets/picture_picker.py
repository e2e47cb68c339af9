"""A source picture in which a patch can be picked."""

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from bipviewer.core.arrays import Array
from bipviewer.gui.widgets.feature_grid import rgb_image

_HEIGHT = 176
_SMALLEST_MARK = 6


class PicturePicker(QWidget):
    """A click, a drag or the arrow keys move the patch. Places are in the picture's pixels."""

    moved = Signal(float, float)  # y and x of the patch's centre

    def __init__(self) -> None:
        super().__init__(accessibleName="Source picture", toolTip="Click or drag to pick a patch")
        self.mark = QRectF()
        self._image, self._full_size = QImage(), QSizeF(1, 1)
        self.setFixedHeight(_HEIGHT)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def set_picture(self, thumbnail: Array, height: int, width: int) -> None:
        """Show `thumbnail`, 8-bit RGB, for a picture of the given size."""
        self._image, self._full_size = rgb_image(thumbnail), QSizeF(width, height)
        self.update()

    def set_mark(self, top: int, left: int, height: int, width: int) -> None:
        """Frame the picked patch."""
        self.mark = QRectF(left, top, width, height)
        self.update()

    def picture_area(self) -> QRectF:
        """Return where the picture is drawn."""
        size = self._full_size.scaled(QSizeF(self.size()), Qt.AspectRatioMode.KeepAspectRatio)
        area = QRectF(QPointF(), size)
        area.moveCenter(QRectF(self.rect()).center())
        return area

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.picture_area()
        scale = area.width() / self._full_size.width()
        size = (self.mark.size() * scale).expandedTo(QSizeF(_SMALLEST_MARK, _SMALLEST_MARK))
        frame = QRectF(QPointF(), size + QSizeF(3, 3))
        frame.moveCenter(area.topLeft() + self.mark.center() * scale)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, scale < 2)
            painter.drawImage(area, self._image)
            # Yellow on black shows on any picture.
            for colour, width in (("black", 4), ("#ffd21f", 2)):
                painter.setPen(QPen(QColor(colour), width))
                painter.drawRect(frame)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            area = self.picture_area()
            place = (event.position() - area.topLeft()) * (self._full_size.width() / area.width())
            self.moved.emit(place.y(), place.x())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        moves: dict[int, tuple[int, int]] = {Qt.Key.Key_Left: (0, -1), Qt.Key.Key_Right: (0, 1)}
        moves |= {Qt.Key.Key_Up: (-1, 0), Qt.Key.Key_Down: (1, 0)}
        if event.key() in moves:
            down, right = moves[event.key()]
            self.moved.emit(self.mark.center().y() + down, self.mark.center().x() + right)
        else:
            super().keyPressEvent(event)
