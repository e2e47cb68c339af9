"""A sweep's size against error, its localization or the report's counts, under one legend."""

import functools
from collections.abc import Sequence

from PySide6.QtCore import QSignalBlocker, QSize, Qt, Signal
from PySide6.QtGui import QColor, QIcon, QPixmap, QResizeEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFrame,
    QListWidget,
    QListWidgetItem,
    QMenu,
)

from bipviewer.core.knobs import knobs_of
from bipviewer.export.charts.sweep_charts import Line, localization_chart, sweep_chart
from bipviewer.export.kinds import ExportOptions
from bipviewer.export.tables.summaries import joined
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.views.chart_view import ChartView
from bipviewer.gui.views.codes_switch import CodesSwitch
from bipviewer.gui.widgets.basics import (
    STRETCH,
    ElidedLabel,
    column,
    label,
    menu_button,
    menu_text,
    named,
    row,
    tooltip,
)

# More lines than this could not be told apart, and would be slow to draw.
_LINES_A_PAGE = 24
_LEGEND_ROWS = 3
_REPORTS = "The report's counts"
_CHOICES = {
    "Dictionary size": ("coded-size",),
    "Localization": ("localization",),
    _REPORTS: ("feature-bits", "active-codes", "total-bits"),
}


class SweepPlot(QFrame):
    """Shows one page of lines at a time. Lines on unlike input never share a page."""

    cell_chosen = Signal(object)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self.shown: Sequence[Line] = ()
        self._pages: dict[str, list[Line]] = {}
        self._workspace = workspace
        self.views = {name: ChartView(workspace) for names in _CHOICES.values() for name in names}
        grid = row(*self.views.values())
        for panel, view in self.views.items():
            if panel != "localization":  # its series are not the lines
                view.point_clicked.connect(self._choose_point)
        self.choice = named(QComboBox(), "What to plot")
        self.choice.addItems(list(_CHOICES))
        self.choice.currentIndexChanged.connect(self._draw)
        self.codes = CodesSwitch(workspace)
        workspace.view_changed.connect(self._draw)
        self.caption = ElidedLabel(role="muted")
        self.note = label(role="muted", wrap=True)
        self.legend = _legend()
        self.page = QComboBox()
        self.page.setAccessibleName("Lines to show")
        self.page.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.page.currentIndexChanged.connect(self._draw)
        knob = knobs_of(ExportOptions)["report_cutoffs"]
        self.report_cutoffs = QCheckBox(knob.title)
        self.report_cutoffs.setToolTip(tooltip(knob.help))
        self.report_cutoffs.toggled.connect(self._draw)
        self.open_menu = QMenu(self)
        self.open_menu.aboutToShow.connect(self._list_cells)
        self._open_button = menu_button("Open as a run", self.open_menu)
        header = row(self.choice, self.codes, self.report_cutoffs, STRETCH, self._open_button)
        footer = row(self.note, self.page)
        footer.setStretchFactor(self.note, 1)
        layout = column(header, self.legend, grid, self.caption, footer, spacing=4)
        layout.setStretchFactor(grid, 1)
        self.setLayout(layout)
        self.setContentsMargins(10, 6, 6, 6)
        self.show_lines([])

    @property
    def panels(self) -> tuple[str, ...]:
        """The names of the plots on show."""
        return _CHOICES[self.choice.currentText()]

    def show_lines(self, lines: Sequence[Line]) -> None:
        """Show the lines that have points, staying on the same page if it is still there."""
        earlier, self._pages = list(self._pages), _paged(lines)
        if list(self._pages) != earlier:
            with QSignalBlocker(self.page):
                chosen = self.page.currentText()
                self.page.clear()
                self.page.addItems(list(self._pages))
                self.page.setCurrentText(chosen)
        self.page.setVisible(len(self._pages) > 1)
        self._draw()

    def _draw(self) -> None:
        self.shown = self._pages.get(self.page.currentText(), [])
        counting = {
            "report_cutoffs": self.report_cutoffs.isChecked(),
            "own_codes": self._workspace.view.own_codes,
        }
        for panel, view in self.views.items():
            view.setHidden(panel not in self.panels)
        for panel in self.panels:
            if panel == "localization":
                self.views[panel].set_chart(localization_chart(self.shown))
            else:
                self.views[panel].set_chart(sweep_chart(self.shown, panel, **counting))
        self.codes.setHidden("coded-size" not in self.panels)
        self.report_cutoffs.setHidden(self.choice.currentText() != _REPORTS)
        self._open_button.setEnabled(bool(self.shown))
        chart = self.views[self.panels[0]].chart
        self.caption.setText(chart.footer if self.shown else "")
        self.note.setText(joined(chart.note, self._note()))
        self._fill_legend()

    def _note(self) -> str:
        if not self.shown:
            return "Points appear here as their cells finish."
        if len({_input_of(lines[0]) for lines in self._pages.values()}) > 1:
            return "Methods on other input are left out, as their errors do not compare."
        if "localization" in self.panels:
            return ""
        return "Click a point to open its first seed as a run."

    def _fill_legend(self) -> None:
        items = map(self.legend.item, range(self.legend.count()))
        if [item.text() for item in items] == [line.label for line in self.shown]:
            return
        self.legend.clear()
        for line in self.shown:
            swatch = QPixmap(self.legend.iconSize())
            swatch.fill(QColor(line.colour))
            QListWidgetItem(QIcon(swatch), line.label, self.legend).setToolTip(tooltip(line.label))
        self._fit_legend()

    def _fit_legend(self) -> None:
        self.legend.doItemsLayout()
        items = map(self.legend.item, range(self.legend.count()))
        rows = len({self.legend.visualItemRect(item).top() for item in items})
        height = self.legend.fontMetrics().height() + 2 * self.legend.spacing()
        self.legend.setFixedHeight(min(max(rows, 1), _LEGEND_ROWS) * height + 6)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_legend()

    def _choose_point(self, line: int, point: int) -> None:
        self.cell_chosen.emit(self.shown[line].points[point].cells[0])

    def _list_cells(self) -> None:
        """Offer every seed of every point, which also puts them within the keyboard's reach."""
        for menu in self.open_menu.findChildren(QMenu):
            menu.deleteLater()
        self.open_menu.clear()
        for point in (point for line in self.shown for point in line.points):
            seeds = self.open_menu.addMenu(menu_text(point.note))
            for cell in point.cells:
                seeds.addAction(f"Seed {cell.seed}", functools.partial(self.cell_chosen.emit, cell))


def _paged(lines: Sequence[Line]) -> dict[str, list[Line]]:
    by_input: dict[str, list[Line]] = {}
    for line in lines:
        if line.points:
            by_input.setdefault(_input_of(line), []).append(line)
    pages = {}
    for name, alike in by_input.items():
        for start in range(0, len(alike), _LINES_A_PAGE):
            more = f", from line {start + 1}" if start else ""
            pages[f"Input: {name}{more}"] = alike[start : start + _LINES_A_PAGE]
    return pages


def _input_of(line: Line) -> str:
    return line.points[0].figures[0]["input"]


def _legend() -> QListWidget:
    legend = QListWidget()
    legend.setAccessibleName("Legend")
    legend.setIconSize(QSize(14, 6))
    legend.setFlow(QListWidget.Flow.LeftToRight)
    legend.setWrapping(True)
    legend.setSpacing(2)
    legend.setResizeMode(QListWidget.ResizeMode.Adjust)
    legend.setSelectionMode(QListWidget.SelectionMode.NoSelection)
    legend.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    legend.setFrameShape(QFrame.Shape.NoFrame)
    return legend
