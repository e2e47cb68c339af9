"""A vector of codes as bars, over the shadow of what it was."""

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from bipviewer.core.arrays import Array
from bipviewer.gui.theme import current_theme


class CodeBars(QWidget):
    """One bar a feature, up or down from the middle."""

    def __init__(self, colour: str, name: str) -> None:
        super().__init__(accessibleName=name)
        self.setToolTip("One bar for each feature. Grey: the codes of the unchanged input.")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumHeight(60)
        self._colour = colour
        self.before = self.now = np.zeros(0)

    def set_codes(self, before: Array, now: Array) -> None:
        """Show codes that are scaled to lie from −1 to 1."""
        self.before, self.now = before, now
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, middle = current_theme(), self.height() / 2
        pitch = self.width() / max(len(self.now), 1)
        shadow = QColor(theme.muted)
        shadow.setAlpha(100)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(QRectF(0, middle - 0.5, self.width(), 1), QColor(theme.border))
            for codes, colour, share in ((self.before, shadow, 1), (self.now, self._colour, 0.7)):
                width = max(share * pitch, 1)
                for index, code in enumerate(codes.tolist()):
                    bar = QRectF((index + 0.5) * pitch - width / 2, middle, width, -code * middle)
                    painter.fillRect(bar.normalized(), QColor(colour))
