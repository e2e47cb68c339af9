"""Redrawing a costly view at a gentle rate, and only while it can be seen."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QWidget


class Throttle(QObject):
    """Calls `redraw` once, `interval` milliseconds after the first of any number of requests."""

    def __init__(self, view: QWidget, redraw: Callable[[], object], interval: int) -> None:
        super().__init__(view)
        self._view = view
        self._timer = QTimer(self, singleShot=True, interval=interval)
        self._timer.timeout.connect(redraw)
        view.installEventFilter(self)

    def request(self) -> None:
        """Note that the view is out of date."""
        if self._view.isVisible() and not self._timer.isActive():
            self._timer.start()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show:
            self._timer.start()
        return False
