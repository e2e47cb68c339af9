"""The two live plots under the cards."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QSignalBlocker
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QFrame, QMenu, QToolButton, QWidgetAction

from bipviewer.core.arrays import Array
from bipviewer.core.atoms import Atoms
from bipviewer.core.measures import CUTOFF_MULTIPLES, default_cutoff
from bipviewer.core.quantities import BITS_PANELS, CUTOFF_PANELS, QUANTITIES
from bipviewer.export.charts.curve_charts import (
    comparison,
    drift,
    framed,
    traced_values,
    trade_off_chart,
)
from bipviewer.export.charts.run_charts import bits_chart, learning_chart, method_chart
from bipviewer.export.plotting.chart import Chart
from bipviewer.export.tables.summaries import joined
from bipviewer.export.tiles.colouring import mosaic
from bipviewer.gui.model.preferences import CURVE_KNOBS, shown_features
from bipviewer.gui.model.run_entry import RunEntry
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.views.chart_view import ChartView
from bipviewer.gui.widgets.basics import (
    ElidedLabel,
    Throttle,
    column,
    holder,
    icon_button,
    label,
    named,
    row,
    text_button,
    tooltip,
)
from bipviewer.gui.widgets.spotlight import enlarge_button
from bipviewer.gui.widgets.theme import icon
from bipviewer.runs.sweeps.cells import SHOWN_FEATURES
from bipviewer.runs.sweeps.curves import REPEATS, TradeOff, Value, curve_of

_RBM_CUTOFFS = {False: "One cut-off for all", True: "A tenth for RBMs, as in the report"}
_MOST_LABELLED_CURVES = 2
_PREVIEW_SIDE = 42


def current_bits_chart(workspace: Workspace) -> Chart:
    """Return bits against error as the window shows it."""
    options = _compared(workspace) | _counting(workspace)
    if workspace.view.curves_over:
        chart = trade_off_chart(curves=workspace.curves(), live=True, **options)
    else:
        chart = bits_chart(**options)
    labelled = [each for each in chart.series if len(each.point_labels)]
    if len(labelled) > _MOST_LABELLED_CURVES and (selected := workspace.selected):
        labelled = [each for each in labelled if each.label == selected.name]
    series = [each if each in labelled else replace(each, point_labels=()) for each in chart.series]
    return framed(replace(chart, series=series, log_x=workspace.view.log_size))


def _counting(workspace: Workspace) -> dict[str, Any]:
    view = workspace.view
    names = "cutoff_multiple", "report_cutoffs", "own_codes"
    return {"panel": view.bits_panel} | {name: getattr(view, name) for name in names}


def current_learning_chart(workspace: Workspace) -> Chart:
    """Return the learning curve as the window shows it."""
    entry, choice = workspace.selected, workspace.view.learning_curve
    own = choice == "method" and entry and entry.shown and method_chart(entry.shown, entry.colour)
    runs = [entry.with_every_reading(run) for entry, run in workspace.shown_runs()]
    compared: dict[str, Any] = _compared(workspace) | {"snapshots": runs}
    return own or learning_chart(**compared, objective=choice == "objective")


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

    def __init__(
        self, workspace: Workspace, title: str, interval: int, legend: bool = False
    ) -> None:
        super().__init__()
        self.setProperty("role", "card")
        self._workspace = workspace
        self.view = ChartView(workspace, legend=legend, zoomable=True)
        self.note = ElidedLabel(role="muted")
        heading = ElidedLabel(title, "title", whole_words=True)
        self.zoom_button = text_button("")
        self.zoom_button.setProperty("role", "link")
        self.zoom_button.clicked.connect(self._toggle_zoom)
        self.view.zoomed.connect(self._offer_zoom)
        self._choices = row(spacing=4)
        header = row(heading, self.zoom_button, self._choices, enlarge_button(self), spacing=4)
        header.setStretchFactor(heading, 1)
        self._footer = column(self.note, spacing=0)
        self.setLayout(column(header, self.view, self._footer, spacing=0))
        self.setContentsMargins(10, 6, 6, 4)
        self.note.hide()
        throttle = Throttle(self, self.redraw, interval)
        for signal in (
            workspace.run_updated,
            workspace.runs_changed,
            workspace.selection_changed,
            workspace.tracer.changed,
        ):
            signal.connect(throttle.request)
        workspace.view_changed.connect(self.redraw)

    def redraw(self) -> None:
        """Bring the chart and its choices up to date."""
        raise NotImplementedError

    def _choice(self, option: str, name: str, help: str) -> QComboBox:
        box = named(QComboBox(), name)
        box.setToolTip(tooltip(help))
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        box.currentIndexChanged.connect(
            lambda: self._workspace.set_view(**{option: box.currentData()})
        )
        return box

    def _show(self, chart: Chart, note: str = "") -> None:
        self.view.set_chart(chart)
        self.note.setText(note or chart.note)
        self.note.setToolTip(tooltip(note or chart.note))
        self.note.setVisible(bool(note or chart.note))
        self._offer_zoom()

    def _offer_zoom(self) -> None:
        is_framed = self.view.chart.x_limits != (None, None)
        self.zoom_button.setText("Reset zoom" if self.view.zoom else "Show all")
        self.zoom_button.setVisible(bool(self.view.zoom) or is_framed)

    def _toggle_zoom(self) -> None:
        if self.view.zoom:
            self.view.set_zoom(None)
        else:
            self.view.show_all()


class BitsPlot(_RunPlot):
    """Size against error: each run's dot beside its curve or, without curves, on its trail."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, "Bits against error", 230, legend=True)
        self._curves: list[TradeOff] = []
        self.curves_over = self._choice(
            "curves_over",
            "Knob of the curves",
            "Each point is a fresh run, trained while the others rest. Hollow ones are still "
            "moving. Click a point to go there, or rest on it to see its features.",
        )
        self.panel = self._choice(
            "bits_panel",
            "Measure of size",
            "The report's three counts, or the coded size: the bytes of the quantized features, "
            "against the error with those features.",
        )
        self.log_button = named(text_button("log", checkable=True), "Logarithmic size")
        self.log_button.setToolTip("A logarithmic axis of size")
        self.log_button.clicked.connect(lambda on: workspace.set_view(log_size=on))
        for control in (self.curves_over, self.panel, self.log_button, self._more_button()):
            self._choices.addWidget(control)
        self.finding = label(wrap=True)
        self.restart_button = text_button("Restart it")
        self.restart_button.setProperty("role", "link")
        self.restart_button.clicked.connect(self._restart)
        finding = row(self.finding, self.restart_button)
        finding.setStretch(0, 1)
        self._footer.insertLayout(0, finding)
        self.view.point_clicked.connect(self._go_to)
        self.view.picture_of = self._features_at
        self.redraw()

    def redraw(self) -> None:
        self._offer_choices()
        workspace = self._workspace
        self._curves = workspace.curves()
        chart = current_bits_chart(workspace)
        remark = finding = ""
        if run := workspace.selected.shown if workspace.selected else None:
            others = [each for _, each in workspace.shown_runs()]
            remark = drift(run, self._curves)
            finding = remark or comparison(run, others, self._curves)
        # Its line stays, so that the plot does not jump whenever a run wakes.
        self.finding.setText(finding or self._state_of_curves() or " ")
        self.restart_button.setVisible(bool(remark))
        view = workspace.view
        is_recounted = view.cutoff_multiple != 1 or view.report_cutoffs
        cutoff = self.cutoff.currentText() * (is_recounted and view.bits_panel in CUTOFF_PANELS)
        self._show(chart, joined(cutoff, chart.note))

    def showEvent(self, event: QShowEvent) -> None:
        self._workspace.tracer.set_watched(True)

    def hideEvent(self, event: QHideEvent) -> None:
        self._workspace.tracer.set_watched(False)

    def _more_button(self) -> QToolButton:
        self.repeats = self._choice("repeats", "Seeds", REPEATS.help)
        self.cutoff = self._choice(
            "cutoff_multiple", "Cut-off", "Only feature entries above the cut-off count as bits."
        )
        self.report_cutoffs = self._choice(
            "report_cutoffs",
            "Cut-off of RBMs",
            "The report counts RBMs at a tenth of the cut-off. Their bits then do not compare "
            "with those of other methods.",
        )
        button = icon_button(icon("more"), "Seeds and cut-off")
        menu, choices = QMenu(button), QWidgetAction(button)
        choices.setDefaultWidget(
            holder(column(self.repeats, self.cutoff, self.report_cutoffs, margin=6))
        )
        menu.addAction(choices)
        button.setMenu(menu)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        return button

    def _offer_choices(self) -> None:
        view = self._workspace.view
        knobs = {name: f"Curves over {symbol}" for name, symbol in CURVE_KNOBS.items()}
        _offer(self.curves_over, knobs | {"": "No curves"}, view.curves_over)
        sizes = {panel: QUANTITIES[size].label for panel, size in BITS_PANELS.items()}
        _offer(self.panel, sizes, view.bits_panel)
        seeds = {n: f"{n} seeds, with error bars" for n in sorted({1, 3, 5, view.repeats})}
        _offer(self.repeats, seeds | {1: "One seed a point"}, view.repeats)
        self.log_button.setChecked(view.log_size)
        compared = _compared(self._workspace)
        runs, reference = compared["snapshots"], compared["reference"]
        cutoff = default_cutoff(math.prod(runs[reference].data.space.shape)) if runs else 0.1
        cutoffs = {multiple: f"Cut-off {multiple * cutoff:.2g}" for multiple in CUTOFF_MULTIPLES}
        _offer(self.cutoff, cutoffs, view.cutoff_multiple)
        _offer(self.report_cutoffs, _RBM_CUTOFFS, view.report_cutoffs)
        for box in (self.cutoff, self.report_cutoffs):
            box.setEnabled(view.bits_panel in CUTOFF_PANELS)

    def _state_of_curves(self) -> str:
        if not (lacking := sum(len(curve.lacking()) for curve in self._curves)):
            return ""
        if self._workspace.dataset is None:
            return "The curves need the runs' data."
        return f"Tracing the curves whenever the runs rest: {lacking} to go"

    def _point(self, series: int, index: int) -> tuple[RunEntry | None, TradeOff | None, Value]:
        """Return a point's run and, if it lies on a curve, that curve and its value."""
        drawn = self.view.chart.series[series]
        entry = next((each for each in self._workspace.runs if each.name == drawn.label), None)
        run = entry.shown if entry and drawn.kind == "joined" else None
        curve = curve_of(run, self._curves) if run else None
        return (entry, curve, traced_values(curve)[index]) if curve else (entry, None, None)

    def _go_to(self, series: int, index: int) -> None:
        entry, curve, value = self._point(series, index)
        if entry:
            self._workspace.select(entry)
            if curve and value is not None:
                self._workspace.steering.set_knob(entry, curve.key.knob, value)

    def _features_at(self, series: int, index: int) -> Array | None:
        entry, curve, value = self._point(series, index)
        if not (entry and (run := entry.shown) and run.atoms.space.allows("tiles")):
            return None
        features = curve.at(value)[0].features if curve else run.components[:SHOWN_FEATURES]
        if features is None or features.shape[1] != run.components.shape[1]:
            return None  # on a curve over the filters' size
        view, space = self._workspace.view, run.atoms.space
        scale = max(1, _PREVIEW_SIDE // max(space.tile_sides))
        return mosaic(Atoms(shown_features(features, run, view), space), view.grid_style, scale, 8)

    def _restart(self) -> None:
        if entry := self._workspace.selected:
            self._workspace.steering.reset(entry)


class LearningPlot(_RunPlot):
    """Validation error against the step, or the selected method's own curve."""

    def __init__(self, workspace: Workspace) -> None:
        # Another interval than the other plot's, so that the two seldom share a frame.
        super().__init__(workspace, "Learning curve", 290)
        self.curve = self._choice("learning_curve", "Curve", "Diamonds mark where a knob moved.")
        self._choices.addWidget(self.curve)
        self.redraw()

    def redraw(self) -> None:
        entry = self._workspace.selected
        choices = {"error": "Validation error", "objective": "Validation objective"}
        if entry and entry.shown and entry.shown.curve and entry.shown.curve.x:
            split = " (training)" if entry.shown.curve.split == "training" else ""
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
