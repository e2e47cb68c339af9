"""The figures of all runs, in a table that sorts."""

from collections.abc import Iterator

from PySide6.QtCore import QSortFilterProxyModel, Qt
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QHeaderView, QTableView

from bipviewer.core.quantities import QUANTITIES
from bipviewer.gui.model.run_entry import RunEntry
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import Throttle, tooltip
from bipviewer.gui.widgets.theme import dot_icon

_Role = Qt.ItemDataRole
_SORT_KEY = _Role.UserRole
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_COLUMNS = {name: each for name, each in QUANTITIES.items() if name != "coded_error"}


class RunTable(QTableView):
    """One row a run, measured on test patches. The selected row is the selected run."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setAccessibleName("Figures of all runs")
        self._workspace = workspace
        self._rows = QStandardItemModel(0, 0, self)
        self._name_columns()
        self._sorted = QSortFilterProxyModel(self)
        self._sorted.setSourceModel(self._rows)
        self._sorted.setSortRole(_SORT_KEY)
        self.setModel(self._sorted)
        self.sortByColumn(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setHighlightSections(False)
        self.selectionModel().selectionChanged.connect(self._select)
        self._is_redrawing = False
        throttle = Throttle(self, self.redraw, 300)
        workspace.run_updated.connect(throttle.request)
        for signal in (workspace.runs_changed, workspace.selection_changed, workspace.view_changed):
            signal.connect(self.redraw)

    def redraw(self) -> None:
        """Bring every cell up to date."""
        self._is_redrawing = True  # rows that go or move take the selection with them
        self._rows.setRowCount(len(self._workspace.runs))
        for index, entry in enumerate(self._workspace.runs):
            # Set in place, since PySide never frees an item that another has replaced.
            for place, (text, sort_key) in enumerate(self._cells(entry)):
                cell = self._rows.index(index, place)
                self._rows.setData(cell, text)
                self._rows.setData(cell, sort_key, _SORT_KEY)
                if place == 0:
                    self._rows.setData(cell, dot_icon(entry.colour), _Role.DecorationRole)
                elif place <= len(_COLUMNS):
                    self._rows.setData(cell, Qt.AlignmentFlag.AlignCenter, _Role.TextAlignmentRole)
        if (selected := self._workspace.selected) in self._workspace.runs:
            first_cell = self._rows.index(self._workspace.runs.index(selected), 0)
            row = self._sorted.mapFromSource(first_cell).row()
            if not self.selectionModel().isRowSelected(row):
                self.selectRow(row)
        self._is_redrawing = False

    def _name_columns(self) -> None:
        headings = (quantity.heading for quantity in _COLUMNS.values())
        self._rows.setHorizontalHeaderLabels(["Run", *headings, "Input"])
        across = Qt.Orientation.Horizontal
        for place, quantity in enumerate(_COLUMNS.values(), 1):
            self._rows.setHeaderData(place, across, tooltip(quantity.meaning), _Role.ToolTipRole)
        for place in (0, len(_COLUMNS) + 1):
            self._rows.setHeaderData(place, across, _LEFT, _Role.TextAlignmentRole)

    def _cells(self, entry: RunEntry) -> Iterator[tuple[str, str | float]]:
        """Yield the text and the sort key of each column."""
        figures = entry.shown.figures() if entry.shown else {}
        if entry.shown and (measures := entry.shown.measures):
            view = self._workspace.view
            figures |= measures.figures_at(view.cutoff_multiple, view.report_cutoffs)
            # Only some readings have the coded size, and the cell should not blink between them.
            every = (*(past.measures for past in entry.shown.history), measures)
            sizes = (each.coded_bytes for each in reversed(every) if each.coded_bytes)
            figures["coded_bytes"] = next(sizes, None)
        yield entry.name, entry.name.casefold()
        for name, quantity in _COLUMNS.items():
            value = figures.get(name)
            yield "" if value is None else quantity.number(value), float(value or 0)
        # The preprocessing comes first, as it is what differs, and the column may be cut short.
        data = entry.shown.data if entry.shown else None
        source = f"{data.preprocessing} ({data.name})" if data else ""
        yield source, source

    def _select(self) -> None:
        if not self._is_redrawing and (rows := self.selectionModel().selectedRows()):
            self._workspace.select(self._workspace.runs[self._sorted.mapToSource(rows[0]).row()])
