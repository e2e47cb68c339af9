"""A row of buttons that turns the pages of a stack."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QButtonGroup, QSizePolicy, QStackedWidget, QToolButton, QWidget

from bipviewer.gui.widgets.basics import row, text_button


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
