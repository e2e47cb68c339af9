"""A legend whose entries switch their runs on and off."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from bipviewer.gui.icons import dot_icon
from bipviewer.gui.run_entry import RunEntry
from bipviewer.gui.widgets import STRETCH, menu_text, row, tooltip
from bipviewer.gui.workspace import MAX_RUNS

# What a button needs beside its text.
_BUTTON_EXTRAS = 48


class RunLegend(QWidget):
    """One button a run. Names give way where room is short."""

    toggled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.switched_off: set[RunEntry] = set()
        self._entries: Sequence[RunEntry] = ()
        beside = Qt.ToolButtonStyle.ToolButtonTextBesideIcon
        self.buttons = [QToolButton(toolButtonStyle=beside) for _ in range(MAX_RUNS)]
        for button in self.buttons:
            button.setCheckable(True)
            button.clicked.connect(self._toggle)
        self.setLayout(row(*self.buttons, STRETCH, spacing=4))
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.set_runs(())

    def set_runs(self, entries: Sequence[RunEntry]) -> None:
        """Show a button for each of `entries`."""
        self._entries = entries
        self.switched_off &= set(entries)
        widths = [self.fontMetrics().horizontalAdvance(entry.name) for entry in entries]
        spare = self.width() - len(entries) * _BUTTON_EXTRAS
        room = self.width() if sum(widths) <= max(spare, 0) else max(spare // len(entries), 20)
        for index, button in enumerate(self.buttons):
            button.setVisible(index < len(entries))
        for entry, button in zip(entries, self.buttons, strict=False):
            name = button.fontMetrics().elidedText(entry.name, Qt.TextElideMode.ElideMiddle, room)
            button.setText(menu_text(name))
            button.setAccessibleName(entry.name)
            button.setToolTip(tooltip(f"Show or hide {entry.name}"))
            button.setIcon(dot_icon(entry.colour))
            button.setChecked(entry not in self.switched_off)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.set_runs(self._entries)

    def _toggle(self) -> None:
        pairs = zip(self._entries, self.buttons, strict=False)
        self.switched_off = {entry for entry, button in pairs if not button.isChecked()}
        self.toggled.emit()
