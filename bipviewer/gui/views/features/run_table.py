"""The figures of all runs, in a table that sorts."""

from collections.abc import Iterator

from PySide6.QtCore import QSortFilterProxyModel, Qt
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QHeaderView, QTableView

from bipviewer.gui.model.run_entry import RunEntry
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import tooltip
from bipviewer.gui.widgets.icons import dot_icon
from bipviewer.gui.widgets.throttle import Throttle

_Role = Qt.ItemDataRole
_SORT_KEY = _Role.UserRole
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
# Each figure's heading, scale, format and meaning.
_COLUMNS = {
    "n_components": ("M", 1, "d", "The number of features."),
    "steps": ("Steps", 1, ",d", "Training steps so far."),
    "objective": ("Test objective", 1, ".2f", "Squared error plus the penalty on the codes."),
    "relative_error": (
        "Test error",
        1,
        ".1%",
        "The share of the test patches' energy that is missed.",
    ),
    "feature_bits": ("Feature kbit", 1e-3, ",.0f", "64 bits for each entry above the cut-off."),
    "cutoff": ("Cut-off", 1, ".2g", "Entries of the unit-length features count above this size."),
    "active_codes": ("Active", 1, ".1f", "The features that a test patch uses, on average."),
    "unused_features": ("Unused", 1, ",d", "The features that no test patch uses."),
    "total_bits": ("Total kbit", 1e-3, ",.0f", "Feature bits plus those of the test codes."),
    "coded_bytes": ("Coded kB", 1e-3, ".1f", "The size of the quantized features."),
}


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
        self._rows.setHorizontalHeaderLabels(["Run", *(c[0] for c in _COLUMNS.values()), "Input"])
        across = Qt.Orientation.Horizontal
        for place, (*_, meaning) in enumerate(_COLUMNS.values(), 1):
            self._rows.setHeaderData(place, across, tooltip(meaning), _Role.ToolTipRole)
        for place in (0, len(_COLUMNS) + 1):
            self._rows.setHeaderData(place, across, _LEFT, _Role.TextAlignmentRole)

    def _cells(self, entry: RunEntry) -> Iterator[tuple[str, str | float]]:
        """Yield the text and the sort key of each column."""
        figures = entry.shown.figures() if entry.shown else {}
        if entry.shown and (measures := entry.shown.measures):
            view = self._workspace.view
            bits = measures.bits(view.cutoff_multiple, view.report_cutoffs)
            figures.update(feature_bits=bits.features, total_bits=bits.total, cutoff=bits.cutoff)
            # Only some readings have the coded size, and the cell should not blink between them.
            every = (*(past.measures for past in entry.shown.history), measures)
            sizes = (each.coded_bytes for each in reversed(every) if each.coded_bytes)
            figures["coded_bytes"] = next(sizes, None)
        yield entry.name, entry.name.casefold()
        for name, (_, scale, style, _) in _COLUMNS.items():
            value = figures.get(name)
            yield "" if value is None else format(value * scale, style), float(value or 0)
        # The preprocessing comes first, as it is what differs, and the column may be cut short.
        data = entry.shown.data if entry.shown else None
        source = f"{data.preprocessing} ({data.name})" if data else ""
        yield source, source

    def _select(self) -> None:
        if not self._is_redrawing and (rows := self.selectionModel().selectedRows()):
            self._workspace.select(self._workspace.runs[self._sorted.mapToSource(rows[0]).row()])
