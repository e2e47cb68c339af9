"""A message above the views, with what can be done about it."""

from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QPushButton

from bipviewer.gui.widgets.basics import icon_button, label, row
from bipviewer.gui.widgets.theme import icon

_LONGEST_MESSAGE = 600


class Banner(QFrame):
    """Hidden until it has something to say. Roles: "info" and "problem"."""

    def __init__(self, role: str) -> None:
        super().__init__()
        self.setProperty("role", role)
        self.text = label(wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setMinimumWidth(1)  # or a long path would widen the window
        self.buttons: dict[str, QPushButton] = {}
        self._button_place = row()
        layout = row(
            self.text, self._button_place, icon_button(icon("close"), "Dismiss", self.hide)
        )
        layout.setStretchFactor(self.text, 1)
        layout.setContentsMargins(12, 4, 6, 4)
        self.setLayout(layout)
        self.hide()

    def say(self, text: str, actions: Mapping[str, Callable[[], object]] | None = None) -> None:
        """Show `text`, with a button for each action. A button also dismisses the banner."""
        self.text.setText(text if len(text) <= _LONGEST_MESSAGE else text[:_LONGEST_MESSAGE] + "…")
        for button in self.buttons.values():
            button.hide()
            button.deleteLater()
        self.buttons = {}
        for name, act in (actions or {}).items():
            button = self.buttons[name] = QPushButton(name)
            button.clicked.connect(self.hide)
            button.clicked.connect(lambda _=False, act=act: act())
            self._button_place.addWidget(button)
        self.show()
