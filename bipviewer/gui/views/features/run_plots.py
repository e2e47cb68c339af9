"""The two live plots under the cards."""

from collections.abc import Mapping
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QComboBox, QFrame

from bipviewer import core
from bipviewer.core.measures import CUTOFF_MULTIPLES, default_cutoff
from bipviewer.core.quantities import BITS_PANELS, CUTOFF_PANELS, QUANTITIES
from bipviewer.export.charts.run_charts import bits_chart, learning_chart, method_chart
from bipviewer.export.plotting.chart import Chart
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.views.chart_view import ChartView
from bipviewer.gui.widgets.basics import ElidedLabel, Throttle, column, named, row, tooltip

_RBM_CUTOFFS = {False: "for all", True: "RBM ÷10 (report)"}


def current_bits_chart(workspace: Workspace) -> Chart:
    """Return bits against error as the window shows it."""
    view = workspace.view
    return bits_chart(
        **_compared(workspace),
        panel=view.bits_panel,
        cutoff_multiple=view.cutoff_multiple,
        report_cutoffs=view.report_cutoffs,
    )


def current_learning_chart(workspace: Workspace) -> Chart:
    """Return the learning curve as the window shows it."""
    entry, choice = workspace.selected, workspace.view.learning_curve
    own = choice == "method" and entry and entry.shown and method_chart(entry.shown, entry.colour)
    return own or learning_chart(**_compared(workspace), objective=choice == "objective")


def _compared(workspace: Workspace) -> dict[str, Any]:
    """Return the runs to plot. The selected one decides whose input counts as comparable."""
    entries = [entry for entry, _ in workspace.shown_runs()]
    return {
        "snapshots": [entry.shown for entry in entries],
        "colours": [entry.colour for entry in entries],
        "reference": entries.index(workspace.selected) if workspace.selected in entries else 0,
    }


class _RunPlot(QFrame):
    """A titled chart of the runs, with choices that live in the workspace's view options."""

    def __init__(self, workspace: Workspace, title: str, interval: int) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._workspace = workspace
        self.view = ChartView(workspace)
        self.note = ElidedLabel(role="muted")
        heading = ElidedLabel(title, "title")
        self._header = row(heading)
        self._header.setStretchFactor(heading, 1)
        self.setLayout(column(self._header, self.view, self.note, spacing=0))
        self.setContentsMargins(10, 6, 6, 4)
        self.note.hide()
        throttle = Throttle(self, self.redraw, interval)
        for signal in (workspace.run_updated, workspace.runs_changed, workspace.selection_changed):
            signal.connect(throttle.request)
        workspace.view_changed.connect(self.redraw)

    def redraw(self) -> None:
        """Bring the chart and its choices up to date."""
        raise NotImplementedError

    def _add_choice(self, option: str, name: str, help: str) -> QComboBox:
        box = named(QComboBox(), name)
        box.setToolTip(tooltip(help))
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        box.currentIndexChanged.connect(
            lambda: self._workspace.set_view(**{option: box.currentData()})
        )
        self._header.addWidget(box)
        return box

    def _show(self, chart: Chart) -> None:
        self.view.set_chart(chart)
        self.note.setText(chart.note)
        self.note.setToolTip(tooltip(chart.note))
        self.note.setVisible(bool(chart.note))


class BitsPlot(_RunPlot):
    """Size against error: a point and a trail for each run."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Bits against error", 230)
        self.cutoff = self._add_choice(
            "cutoff_multiple",
            "Cut-off",
            "Only feature entries above the cut-off count as bits.",
        )
        self.report_cutoffs = self._add_choice(
            "report_cutoffs",
            "Cut-off of RBMs",
            "The report counts RBMs at a tenth of the cut-off. Their bits then do not compare "
            "with those of other methods.",
        )
        self.panel = self._add_choice(
            "bits_panel",
            "Measure of size",
            "The report's three counts, or the coded size: the bytes of the quantized features, "
            "against the error with those features.",
        )
        self.redraw()

    def redraw(self) -> None:
        view = self._workspace.view
        sizes = {panel: QUANTITIES[size].label for panel, (size, _) in BITS_PANELS.items()}
        _offer(self.panel, sizes, view.bits_panel)
        compared = _compared(self._workspace)
        runs, reference = compared["snapshots"], compared["reference"]
        cutoff = default_cutoff(runs[reference].components.shape[1]) if runs else 0.1
        cutoffs = {multiple: f"Cut-off {multiple * cutoff:.2g}" for multiple in CUTOFF_MULTIPLES}
        _offer(self.cutoff, cutoffs, view.cutoff_multiple)
        _offer(self.report_cutoffs, _RBM_CUTOFFS, view.report_cutoffs)
        counts_bits = view.bits_panel in CUTOFF_PANELS
        has_rbm = any(core.LEARNERS[run.method].feature_cutoff_scale != 1 for run in runs)
        self.cutoff.setVisible(counts_bits)
        self.report_cutoffs.setVisible(counts_bits and (has_rbm or view.report_cutoffs))
        self._show(current_bits_chart(self._workspace))


class LearningPlot(_RunPlot):
    """Validation error against the step, or the selected method's own curve."""

    def __init__(self, workspace: Workspace) -> None:
        # Another interval than the other plot's, so that the two seldom share a frame.
        super().__init__(workspace, "Learning curve", 290)
        self.curve = self._add_choice(
            "learning_curve", "Curve", "Diamonds mark where a knob moved."
        )
        self.redraw()

    def redraw(self) -> None:
        entry = self._workspace.selected
        choices = {"error": "Validation error", "objective": "Validation objective"}
        if entry and entry.shown and entry.shown.curve and entry.shown.curve.x:
            split = (
                " (training)" if entry.shown.curve and entry.shown.curve.split == "training" else ""
            )
            choices["method"] = entry.shown.curve.title + split
        _offer(self.curve, choices, self._workspace.view.learning_curve)
        self._show(current_learning_chart(self._workspace))


def _offer(box: QComboBox, choices: Mapping[Any, str], current: object) -> None:
    with QSignalBlocker(box):
        if [box.itemText(index) for index in range(box.count())] != list(choices.values()):
            box.clear()
            for value, text in choices.items():
                box.addItem(text, value)
        box.setCurrentIndex(list(choices).index(current) if current in choices else 0)
