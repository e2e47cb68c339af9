"""Asks how to read a file that can be read in several ways."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFrame

from bipviewer.data.faults import AmbiguityError
from bipviewer.data.settings import AXES
from bipviewer.gui.widgets.basics import column, dialog_button, label, row


class Question(QFrame):
    """Emits `answered(knob, value)`."""

    answered = Signal(str, str)

    def __init__(self) -> None:
        super().__init__()
        self.setProperty("role", "info")
        self._knob = ""
        self.text = label(wrap=True)
        self.choice = QComboBox()
        self.choice.setAccessibleName("How to read the file")
        self.button = dialog_button("Read it so", self.answer)
        answer = row(self.choice, self.button)
        answer.setStretch(0, 1)
        self.setLayout(column(self.text, answer, margin=12, spacing=8))

    def ask(self, error: AmbiguityError) -> None:
        """Offer the error's choices or, where it has none, a line for a picture's shape."""
        self._knob = error.knob
        request = "Which is meant?" if error.choices else "Give a shape such as 16x8 or 8x8x3."
        self.text.setText(f"{Path(error.file).name}: {error.problem}. {request}")
        self.choice.clear()
        self.choice.setEditable(not error.choices)
        for value in error.choices:
            meaning = AXES[value].capitalize() if error.knob.endswith("axes") else ""
            self.choice.addItem(f"{meaning} ({value})" if meaning else value, value)
        self.show()

    def answer(self) -> None:
        """Emit what is chosen or typed."""
        typed = self.choice.isEditable()
        self.answered.emit(
            self._knob, self.choice.currentText() if typed else self.choice.currentData()
        )
