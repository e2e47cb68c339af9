"""Small building blocks that give every view the same look and pace."""

import html
from collections.abc import Callable, Mapping
from typing import TypeVar

from PySide6.QtCore import QEvent, QObject, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QIcon, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QButtonGroup,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QStackedWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from bipviewer.gui.widgets.theme import current_theme

STRETCH = None  # among the items of `row` and `column`: empty room that grows
_Widget = TypeVar("_Widget", bound=QWidget)


def named(widget: _Widget, name: str) -> _Widget:
    """Return `widget`, with the name that a screen reader gives it."""
    widget.setAccessibleName(name)
    return widget


def label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Return a label that never reads its text as HTML. Roles: title, muted, warning, error."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("role", role)
    return widget


class ElidedLabel(QLabel):
    """One line of plain text that gives way with an ellipsis, and never widens its parent."""

    def __init__(self, text: str = "", role: str = "", *, whole_words: bool = False) -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText)
        self._whole_words = whole_words  # it then shrinks to its first word, or to nothing
        self.setProperty("role", role)

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, area.width() + 1
        )
        if self._whole_words and text != self.text():
            first = self.text().partition(" ")[0]
            text = first if text.startswith(first) else ""
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)


class LiveText(QWidget):
    """One line that changes many times a second. Unlike a label, it never asks for a new layout."""

    def __init__(
        self, role: str = "", align: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft, help: str = ""
    ) -> None:
        super().__init__()
        self.text, self._role, self._align, self._help = "", role, align, help
        self._shorter: tuple[str, ...] = ()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def set_text(self, text: str, *shorter: str) -> None:
        """Show the first form that fits, or the last one with an ellipsis."""
        if (text, shorter) != (self.text, self._shorter):
            self.text, self._shorter = text, shorter
            self.setAccessibleName(text)
            self.setToolTip(tooltip(f"{text}\n{self._help}".strip()) if text else "")
            self.update()

    def set_role(self, role: str) -> None:
        """Take the theme's colour of that name or, with none, that of plain text."""
        if role != self._role:
            self._role = role
            self.update()

    def shown_text(self) -> str:
        """Return what there is room for."""
        for form in (self.text, *self._shorter):
            shown = self.fontMetrics().elidedText(form, Qt.TextElideMode.ElideRight, self.width())
            if shown == form:
                break
        return shown

    def sizeHint(self) -> QSize:
        return QSize(0, self.fontMetrics().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(getattr(current_theme(), self._role or "text"))
            painter.drawText(
                self.rect(), self._align | Qt.AlignmentFlag.AlignVCenter, self.shown_text()
            )


class ProgressBar(QProgressBar):
    """A thin bar for a share of the work."""

    def __init__(self, width: int | None = None) -> None:
        super().__init__(maximum=1000, textVisible=False)
        self.setAccessibleName("Progress")
        if width:
            self.setFixedWidth(width)

    def set_fraction(self, fraction: float) -> None:
        """Show a share from 0 to 1."""
        self.setValue(round(fraction * self.maximum()))


def say(note: QLabel, text: str) -> None:
    """Set a label's text, and let it take no room if there is none."""
    note.setText(text)
    note.setVisible(bool(text))


def tooltip(text: str) -> str:
    """Return `text` as a tooltip that wraps, and shows any markup as it is."""
    return f"<qt>{html.escape(text)}</qt>".replace("\n", "<br>")


def menu_text(text: str) -> str:
    """Return `text` for a menu or button, where a lone & would mark a shortcut."""
    return text.replace("&", "&&")


def icon_button(icon: QIcon, name: str, clicked: Callable[[], object] | None = None) -> QToolButton:
    """Return a small flat button, with `name` as its tooltip and accessible name."""
    button = named(QToolButton(), name)
    button.setIcon(icon)
    button.setToolTip(name)
    button.setProperty("role", "small")
    if clicked:
        button.clicked.connect(clicked)
    return button


def text_button(text: str, *, checkable: bool = False) -> QToolButton:
    """Return a flat button."""
    button = QToolButton()
    button.setText(text)
    button.setCheckable(checkable)
    return button


def menu_button(title: str, menu: QMenu) -> QToolButton:
    """Return a flat button that opens `menu`."""
    button = named(text_button(f"{title} ▾"), title)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    button.setMenu(menu)
    return button


def dialog_button(text: str, clicked: Callable[[], object]) -> QPushButton:
    """Return a button that Enter in one of the dialog's fields does not press."""
    button = QPushButton(text, autoDefault=False)
    button.clicked.connect(clicked)
    return button


def card(layout: QLayout | None = None, role: str = "card") -> QFrame:
    """Return a rounded panel. Roles: "card", "info", "problem"."""
    frame = QFrame()
    frame.setProperty("role", role)
    if layout is not None:
        frame.setLayout(layout)
    return frame


def scrolling(content: QWidget) -> QScrollArea:
    """Return `content` in a see-through area that scrolls up and down where it must."""
    area = named(QScrollArea(widgetResizable=True), "Scrolling panel")
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    content.setObjectName("qt_scrollarea_content")
    area.setWidget(content)
    return area


def row(*items: QWidget | QLayout | None, margin: int = 0, spacing: int = 6) -> QHBoxLayout:
    """Return `items` from left to right."""
    layout = QHBoxLayout()
    _fill(layout, items, margin, spacing)
    return layout


def column(*items: QWidget | QLayout | None, margin: int = 0, spacing: int = 6) -> QVBoxLayout:
    """Return `items` from top to bottom."""
    layout = QVBoxLayout()
    _fill(layout, items, margin, spacing)
    return layout


def holder(layout: QLayout) -> QWidget:
    """Return a bare widget around `layout`."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def _fill(
    layout: QBoxLayout, items: tuple[QWidget | QLayout | None, ...], margin: int, spacing: int
) -> None:
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for item in items:
        if item is STRETCH:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item)
        elif item is not None:
            layout.addWidget(item)


class Segments(QWidget):
    """Each page is built when it is first shown. Put `stack` where the pages should appear."""

    turned = Signal(str)

    def __init__(self, pages: Mapping[str, Callable[[], QWidget]]) -> None:
        super().__init__()
        self._makers = pages
        self.pages: dict[str, QWidget] = {}
        self.stack = QStackedWidget()
        self.buttons = {name: text_button(name, checkable=True) for name in pages}
        group = QButtonGroup(self)
        for button in self.buttons.values():
            group.addButton(button)
        group.buttonClicked.connect(self._turn_to_button)
        self.setLayout(row(*self.buttons.values(), spacing=2))
        self.current = next(iter(pages))
        self.turn_to(self.current)

    def turn_to(self, name: str) -> None:
        """Show the page called `name`."""
        if name not in self.pages:
            self.pages[name] = self._makers[name]()
            self.stack.addWidget(self.pages[name])
        self.current = name
        for each, page in self.pages.items():
            # A stack is as large as its largest page, unless the hidden ones are ignored.
            policy = QSizePolicy.Policy.Preferred if each == name else QSizePolicy.Policy.Ignored
            page.setSizePolicy(policy, policy)
        self.buttons[name].setChecked(True)
        self.stack.setCurrentWidget(self.pages[name])
        self.turned.emit(name)

    def _turn_to_button(self, button: QToolButton) -> None:
        self.turn_to(next(name for name, each in self.buttons.items() if each is button))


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
