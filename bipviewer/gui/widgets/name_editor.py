"""Renaming in place."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from bipviewer.gui.widgets.keyboard import TAKES_WORDS


class NameEditor(QLineEdit):
    """Stands in for `title` until Enter, Escape or a click elsewhere."""

    named = Signal(str)

    def __init__(self, title: QWidget) -> None:
        super().__init__(maxLength=80)
        self.setAccessibleName("Name of the run")
        self._title = title
        self.setProperty(TAKES_WORDS, True)
        self.hide()

    def begin(self, name: str) -> None:
        """Show `name`, ready to be typed over."""
        self._title.hide()
        self.setText(name)
        self.show()
        self.selectAll()
        self.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Escape):
            self._finish(keep=event.key() != Qt.Key.Key_Escape)
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._finish(keep=True)

    def _finish(self, keep: bool) -> None:
        if self._title.isHidden():  # hiding the editor takes its focus, and comes here again
            self._title.show()
            self.hide()
            if keep:
                self.named.emit(self.text())
