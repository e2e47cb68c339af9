"""One kind of code: all of them now, and the largest along the whole way."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame

from bipviewer.export.chart import Chart, Series
from bipviewer.export.provenance import with_data
from bipviewer.gui.chart_view import ChartView
from bipviewer.gui.inspection.drawing import show_dot
from bipviewer.gui.stability.code_bars import CodeBars
from bipviewer.gui.stability.journey import STOPS, Journey
from bipviewer.gui.widgets import LiveText, column, label, row
from bipviewer.gui.workspace import Workspace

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
