"""One kind of code: all of them now, and the largest along the whole way."""

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QSizePolicy, QWidget

from bipviewer.core.arrays import Array
from bipviewer.export.plotting.chart import Chart, Series
from bipviewer.export.tables.provenance import with_data
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.views.chart_view import ChartView
from bipviewer.gui.views.stability.journey import STOPS, Journey
from bipviewer.gui.widgets.basics import LiveText, column, label, row
from bipviewer.gui.widgets.drawing import show_dot
from bipviewer.gui.widgets.theme import current_theme


class CodeBars(QWidget):
    """One bar a feature, up or down from the middle."""

    def __init__(self, colour: str, name: str) -> None:
        super().__init__(accessibleName=name)
        self.setToolTip("One bar for each feature. Grey: the codes of the unchanged input.")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumHeight(60)
        self._colour = colour
        self.before = self.now = np.zeros(0)

    def set_codes(self, before: Array, now: Array) -> None:
        """Show codes that are scaled to lie from −1 to 1."""
        self.before, self.now = before, now
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, middle = current_theme(), self.height() / 2
        pitch = self.width() / max(len(self.now), 1)
        shadow = QColor(theme.muted)
        shadow.setAlpha(100)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(QRectF(0, middle - 0.5, self.width(), 1), QColor(theme.border))
            for codes, colour, share in ((self.before, shadow, 1), (self.now, self._colour, 0.7)):
                width = max(share * pitch, 1)
                for index, code in enumerate(codes.tolist()):
                    bar = QRectF((index + 0.5) * pitch - width / 2, middle, width, -code * middle)
                    painter.fillRect(bar.normalized(), QColor(colour))


_TRACES = 8


class CodeCard(QFrame):
    """Shows `journey.codes[name]`."""

    def __init__(self, workspace: Workspace, name: str, title: str, colour: str) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.name, self.colour = name, colour
        self.caption = LiveText("muted", Qt.AlignmentFlag.AlignRight)
        self.moved = LiveText()
        self.bars = CodeBars(colour, title)
        self.traces = ChartView(workspace)
        dot = label()
        show_dot(dot, colour)
        layout = column(
            row(dot, label(title, "title"), self.caption),
            self.moved,
            self.bars,
            self.traces,
            margin=10,
        )
        layout.setStretchFactor(self.bars, 2)
        layout.setStretchFactor(self.traces, 3)
        self.setLayout(layout)

    def show_stop(self, journey: Journey, stop: int) -> None:
        """Show the codes at one stop of `journey`."""
        codes = journey.codes[self.name]
        peaks = np.abs(codes).max(axis=0)
        self.caption.set_text(journey.captions.get(self.name, "no optimization"))
        self.moved.set_text(
            f"Moved {journey.changes[self.name][stop]:.0%}, "
            f"for {journey.input_changes[stop]:.0%} in the input"
        )
        shown = codes[[0, stop]]
        self.bars.set_codes(*(shown / (np.abs(shown).max() or 1)))
        largest = codes[:, np.sort(np.argsort(-peaks)[:_TRACES])]
        series = [Series("", self.colour, np.arange(STOPS), trace) for trace in largest.T]
        series.append(Series("", self.colour, [stop] * largest.shape[1], largest[stop], "points"))
        chart = Chart(self.name, "Amount (%)", "Largest codes", series)
        self.traces.set_chart(with_data(chart, journey.data, "validation"))
