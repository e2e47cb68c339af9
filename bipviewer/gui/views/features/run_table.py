"""The figures of all runs, in a table that sorts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QSortFilterProxyModel, Qt
from PySide6.QtGui import QStandardItemModel
from PySide6.QtWidgets import QHeaderView, QTableView

from bipviewer import core
from bipviewer.core.knobs import knobs_of
from bipviewer.core.quantities import QUANTITIES
from bipviewer.export.charts.counting import Counting
from bipviewer.gui.model.run_entry import RunEntry
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import Throttle, tooltip
from bipviewer.gui.widgets.theme import dot_icon

_Role = Qt.ItemDataRole
_SORT_KEY = _Role.UserRole
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_FIGURES = [name for name in QUANTITIES if name != "coded_error"]
_UNLIKE = " It is given for the runs that have the selected run's penalty and input."


@dataclass(frozen=True)
class _Column:
    heading: str
    meaning: str
    cells: Sequence[tuple[str, str | float]]  # the text and the sort key of each run
    is_text: bool = False


class RunTable(QTableView):
    """One row a run, measured on test patches. The selected row is the selected run."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setAccessibleName("Figures of all runs")
        self._workspace = workspace
        self._rows = QStandardItemModel(0, 0, self)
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
        self.horizontalHeader().setMinimumSectionSize(40)
        self.horizontalHeader().setHighlightSections(False)
        self.selectionModel().selectionChanged.connect(self._select)
        self._is_redrawing = False
        throttle = Throttle(self, self.redraw, 300)
        workspace.run_updated.connect(throttle.request)
        for signal in (
            workspace.runs_changed,
            workspace.selection_changed,
            workspace.view_changed,
            workspace.knobs_changed,
        ):
            signal.connect(self.redraw)

    def redraw(self) -> None:
        """Bring every cell up to date."""
        self._is_redrawing = True  # rows that go or move take the selection with them
        self._rows.setRowCount(len(self._workspace.runs))
        columns = list(self._columns())
        self._rows.setColumnCount(len(columns))
        for place, each in enumerate(columns):
            self._fill(place, each)
        for index, entry in enumerate(self._workspace.runs):
            self._rows.setData(
                self._rows.index(index, 0), dot_icon(entry.colour), _Role.DecorationRole
            )
        if (selected := self._workspace.selected) in self._workspace.runs:
            first_cell = self._rows.index(self._workspace.runs.index(selected), 0)
            row = self._sorted.mapFromSource(first_cell).row()
            if not self.selectionModel().isRowSelected(row):
                self.selectRow(row)
        self._is_redrawing = False

    def _fill(self, place: int, column: _Column) -> None:
        """Set it in place, since PySide never frees an item that another has replaced."""
        alignment = _LEFT if column.is_text else Qt.AlignmentFlag.AlignCenter
        for role, value in (
            (_Role.DisplayRole, column.heading),
            (_Role.ToolTipRole, tooltip(column.meaning)),
            (_Role.TextAlignmentRole, alignment),
        ):
            self._rows.setHeaderData(place, Qt.Orientation.Horizontal, value, role)
        for index, (text, sort_key) in enumerate(column.cells):
            cell = self._rows.index(index, place)
            self._rows.setData(cell, text)
            self._rows.setData(cell, sort_key, _SORT_KEY)
            self._rows.setData(cell, alignment, _Role.TextAlignmentRole)

    def _columns(self) -> Iterator[_Column]:
        """Yield the names, the knobs that differ, the figures, and the input if that differs."""
        entries = self._workspace.runs
        yield _Column("Run", "Its name.", [(e.name, e.name.casefold()) for e in entries], True)
        declared = {n: k for e in entries for n, k in knobs_of(core.LEARNERS[e.method]).items()}
        differing = dict.fromkeys(["overlap", *self._workspace.differing_knobs()])
        # M is among the figures, as the number of features that there are.
        for knob in (declared[n] for n in differing if n in declared and n != "n_components"):
            values = [(each.rewound or each).knobs.get(knob.name) for each in entries]
            blank = "" if knob.kind is str else -1
            cells = [("", blank) if v is None else (knob.format(v), v) for v in values]
            yield _Column(knob.symbol or knob.label, knob.help, cells)
        rows = [self._figures(entry) for entry in entries]
        view = self._workspace.view
        has_usual_cutoff = view.cutoff_multiple == 1 and not view.report_cutoffs
        for name in _FIGURES:
            quantity, values = QUANTITIES[name], [row.get(name) for row in rows]
            if {"cutoff": has_usual_cutoff, "unused_features": not any(values)}.get(name):
                continue
            cells = [
                ("–", 0.0) if v is None else (quantity.number(float(v)), float(v)) for v in values
            ]
            meaning = quantity.meaning + _UNLIKE * (name == "objective")
            yield _Column(quantity.heading, meaning, cells)
        inputs = [f"{row['preprocessing']} ({row['data']})" if row else "" for row in rows]
        if len(set(inputs) - {""}) > 1 or self._workspace.dataset is None:
            yield _Column("Input", "What it learns from.", [(each, each) for each in inputs], True)

    def _figures(self, entry: RunEntry) -> dict[str, Any]:
        if (run := entry.shown) is None:
            return {}
        figures, view, selected = run.figures(), self._workspace.view, self._workspace.selected
        if run.measures:
            figures |= Counting(
                "feature-bits",
                view.cutoff_multiple,
                view.report_cutoffs,
                error_basis=run.measures.error_basis,
            ).figures(run.measures)
        if not (selected and selected.shown and run.shares_objective_with(selected.shown)):
            figures["objective"] = None
        return figures

    def _select(self) -> None:
        if not self._is_redrawing and (rows := self.selectionModel().selectedRows()):
            self._workspace.select(self._workspace.runs[self._sorted.mapToSource(rows[0]).row()])
