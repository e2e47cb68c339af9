"""A slider that goes where it is clicked."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QSlider, QStyle

_HANDLE_WIDTH = 16


class Slider(QSlider):
    """Horizontal. It leaves the wheel to the panel around it, unless it has the focus."""

    def __init__(self, **properties: Any) -> None:
        super().__init__(Qt.Orientation.Horizontal, **properties)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            limits, span = (self.minimum(), self.maximum()), self.width() - _HANDLE_WIDTH
            clicked = round(event.position().x()) - _HANDLE_WIDTH // 2
            handle = QStyle.sliderPositionFromValue(*limits, self.value(), span)
            if abs(clicked - handle) > _HANDLE_WIDTH // 2:
                self.setValue(QStyle.sliderValueFromPosition(*limits, clicked, span))
        super().mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.hasFocus():
            super().wheelEvent(event)
        else:
            event.ignore()
