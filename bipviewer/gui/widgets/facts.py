"""A short table of names and values."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QWidget

from bipviewer.gui.widgets.basics import ElidedLabel, label, tooltip


class Facts(QWidget):
    """One line for each name of `meanings`, which explain them on hovering."""

    def __init__(self, meanings: Mapping[str, str]) -> None:
        super().__init__()
        self.values = {name: ElidedLabel() for name in meanings}
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(3)
        grid.setColumnStretch(1, 1)
        for line, (name, value) in enumerate(self.values.items()):
            value.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            value.setAccessibleName(name)
            for place, cell in enumerate((label(name, "muted"), value)):
                cell.setToolTip(tooltip(meanings[name]))
                grid.addWidget(cell, line, place)

    def set_values(self, *values: str) -> None:
        """Show one value for each name, in their order."""
        for cell, value in zip(self.values.values(), values, strict=True):
            cell.setText(value)
