"""The main view: the cards above, and the timeline with the plots or the table below."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QSizePolicy, QSplitter

from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.views.features.card_board import CardBoard
from bipviewer.gui.views.features.run_plots import BitsPlot, LearningPlot
from bipviewer.gui.views.features.run_table import RunTable
from bipviewer.gui.views.features.timeline_bar import TimelineBar
from bipviewer.gui.widgets.basics import column, holder, row
from bipviewer.gui.widgets.segments import Segments


class FeaturesPage(QSplitter):
    """The features get most of the room; `figures_action` gives them all of it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(Qt.Orientation.Vertical, handleWidth=4)
        self.board = CardBoard(workspace)
        self.timeline = TimelineBar(workspace)
        self.bits, self.learning = BitsPlot(workspace), LearningPlot(workspace)
        plots = row(self.bits, self.learning, spacing=8)
        for plot, share in ((self.bits, 4), (self.learning, 3)):
            plots.setStretchFactor(plot, share)
            plot.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.figures = Segments(
            {"Plots": lambda: holder(plots), "Table": lambda: RunTable(workspace)}
        )
        bar = row(self.timeline, self.figures)
        bar.setStretchFactor(self.timeline, 1)
        self.addWidget(self.board)
        below = holder(column(bar, self.figures.stack, spacing=4))
        self.addWidget(below)
        self.figures_action = QAction("Plots and table", self, checkable=True, checked=True)
        self.figures_action.setShortcut(QKeySequence("Ctrl+B"))
        self.figures_action.toggled.connect(below.setVisible)
        self.setChildrenCollapsible(False)
        self.setSizes([6300, 3700])
