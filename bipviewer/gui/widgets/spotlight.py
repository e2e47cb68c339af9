"""One card or plot over all the others, by a double click or a key."""

from collections import deque

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QAction, QCursor, QKeySequence, QMouseEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractSlider,
    QComboBox,
    QLineEdit,
    QToolButton,
    QWidget,
)

from bipviewer.gui.widgets.basics import column, icon_button
from bipviewer.gui.widgets.keyboard import keys_for
from bipviewer.gui.widgets.theme import icon

_ENLARGEABLE = "enlargeable"
KEEPS_DOUBLE_CLICKS = "keepsDoubleClicks"  # a property of widgets with a use of their own for them
_CONTROLS = QAbstractButton | QAbstractSlider | QComboBox | QLineEdit


def enlarge_button(panel: QWidget) -> QToolButton:
    """Let `panel` be enlarged, and return a button that does it and undoes it."""
    panel.setProperty(_ENLARGEABLE, True)

    def toggle() -> None:
        if spotlight := panel.window().findChild(Spotlight):
            spotlight.toggle(panel)

    return icon_button(icon("enlarge"), "Enlarge, or go back (double click)", toggle)


class Spotlight(QWidget):
    """Covers `views` with one of their panels, enlarged. It filters their window's events."""

    enlarged = Signal()

    def __init__(self, views: QWidget, parent: QWidget) -> None:
        super().__init__(parent, autoFillBackground=True)
        self._views = views
        self.panel: QWidget | None = None
        self._placeholder = QWidget(self)
        self._placeholder.hide()
        self._pressed: deque[QWidget | None] = deque([None], maxlen=2)  # by the last two clicks
        self.setLayout(column())
        self.hide()
        self.action = QAction("Enlarge the card or plot, or go back", self)
        self.action.setShortcut(keys_for("enlarge"))
        self.action.triggered.connect(self._toggle_by_key)
        self._escape = QAction(self, shortcut=QKeySequence("Esc"))
        self._escape.triggered.connect(self.restore)
        self.addAction(self._escape)
        views.installEventFilter(self)

    def toggle(self, panel: QWidget) -> None:
        """Enlarge `panel`, or put it back if it is enlarged."""
        was_enlarged = panel is self.panel
        self.restore()
        home = panel.parentWidget()
        if was_enlarged or home is None:
            return
        self.panel = panel
        self._placeholder.setParent(home)
        self._placeholder.setSizePolicy(panel.sizePolicy())
        if layout := home.layout():
            layout.replaceWidget(panel, self._placeholder)
        own = self.layout()
        assert own is not None
        own.addWidget(panel)
        panel.destroyed.connect(self._uncover)
        self._views.setEnabled(False)  # or Tab would reach what is hidden
        self.setGeometry(self._views.geometry())
        for each in (panel, self):
            each.show()
        self.raise_()
        self.enlarged.emit()

    def restore(self) -> None:
        """Put the enlarged panel back, if there is one."""
        panel, home = self.panel, self._placeholder.parentWidget()
        if panel and home:
            panel.destroyed.disconnect(self._uncover)
            panel.setParent(home)
            if layout := home.layout():
                layout.replaceWidget(self._placeholder, panel)
            panel.show()
            panel.updateGeometry()
            self._uncover()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if watched is self._views:
            if event.type() in (QEvent.Type.Move, QEvent.Type.Resize):
                self.setGeometry(self._views.geometry())
        elif isinstance(event, QMouseEvent) and event.button() == Qt.MouseButton.LeftButton:
            return self._watch_clicks(event)
        return False

    def _watch_clicks(self, event: QMouseEvent) -> bool:
        """Go by where the first click fell, since that may open the inspector and move the rest."""
        if event.type() == QEvent.Type.MouseButtonPress:
            under = self.window().childAt(event.position().toPoint())
            self._pressed.append(_panel_around(under, by_mouse=True))
        elif event.type() == QEvent.Type.MouseButtonDblClick:
            pressed = self._pressed[0]
            if pressed and pressed in self.window().findChildren(QWidget):  # it may have gone since
                self.toggle(pressed)
                return True
        return False

    def _toggle_by_key(self) -> None:
        window = self.window()
        pointed = _panel_around(window.childAt(window.mapFromGlobal(QCursor.pos())))
        shown = (each for each in window.findChildren(QWidget) if each.isVisible())
        panels = [each for each in shown if each.property(_ENLARGEABLE)]
        usual = (each for each in panels if each.property("selected"))
        focused = _panel_around(window.focusWidget())
        if panel := self.panel or pointed or focused or next(usual, panels[0] if panels else None):
            self.toggle(panel)

    def _uncover(self) -> None:
        self.panel = None
        self._placeholder.setParent(self)
        self._views.setEnabled(True)
        self.hide()


def _panel_around(widget: QWidget | None, by_mouse: bool = False) -> QWidget | None:
    while widget and not widget.property(_ENLARGEABLE):
        if by_mouse and (isinstance(widget, _CONTROLS) or widget.property(KEEPS_DOUBLE_CLICKS)):
            return None
        widget = widget.parentWidget()
    return widget
