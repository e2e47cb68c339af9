"""A live drawing of a `Chart`."""

import html
import textwrap

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QMenu, QToolTip, QWidget

from bipviewer.gui.views.export_actions import copy_chart, save_chart_interactively

# isort: split
# After PySide6, or pyqtgraph would pick PyQt where that is installed too.
import pyqtgraph as pg

from bipviewer.core.arrays import Array
from bipviewer.export.plotting.chart import Chart
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import tooltip
from bipviewer.gui.widgets.chart_items import ChartItems, new_item, on_axis, strokes_of
from bipviewer.gui.widgets.theme import current_theme

_HOVER_PIXELS = 12
_MOST_LOG_TICKS = 7
_X_AXIS_HEIGHT = 32


class ChartView(pg.PlotWidget):
    """Draws axes and series; whoever holds it shows the chart's title and note.

    A redraw takes some milliseconds, so give it a new chart a few times a second at most.
    """

    point_clicked = pg.QtCore.Signal(int, int)  # the index of the series, and of its point

    def __init__(
        self, workspace: Workspace, parent: QWidget | None = None, *, legend: bool = False
    ) -> None:
        self.chart = Chart("", "", "")
        self._ready = False
        super().__init__(parent, enableMenu=False)
        self._workspace = workspace
        self._limits = (0.0, 1.0), (0.0, 1.0)
        self._items = ChartItems(self.plotItem.vb)
        self._legend = self.plotItem.addLegend(offset=(-6, 2), verSpacing=-6) if legend else None
        # Never shown, but without a parent it would outlive the window.
        self.plotItem.ctrlMenu.setParent(self, Qt.WindowType.Popup)
        self.plotItem.hideButtons()
        self.plotItem.disableAutoRange()
        self.plotItem.setMouseEnabled(False, False)
        self.plotItem.layout.setContentsMargins(2, 8, 12, 2)
        for side in ("left", "bottom"):
            self.plotItem.getAxis(side).enableAutoSIPrefix(False)
            self.plotItem.getAxis(side).setStyle(maxTickLevel=0, maxTextLevel=0, tickLength=4)
            self.plotItem.getAxis(side).setTickDensity(1.6)
        self.setMinimumSize(160, 110)
        self._ready = True
        self._number_axes()
        self._dress()

    def set_chart(self, chart: Chart) -> None:
        """Show `chart`. Its items are reused where only the numbers have changed."""
        earlier, self.chart = self.chart, chart
        if (chart.x_label, chart.y_label) != (earlier.x_label, earlier.y_label):
            self._label_axes()
        if chart.equal_scales != earlier.equal_scales:
            self.plotItem.setAspectLocked(chart.equal_scales)
        self.setAccessibleName(chart.title)
        strokes = strokes_of(chart)
        self._items.show(strokes)
        if _names(chart) != _names(earlier):
            self._write_legend()
        limits = (
            _limits([stroke.x for stroke in strokes], self._limits[0]),
            _limits([stroke.y for stroke in strokes], self._limits[1]),
        )
        if limits != self._limits or _scales(chart) != _scales(earlier):
            self._limits = limits
            self._number_axes()
            self.plotItem.vb.setRange(xRange=limits[0], yRange=limits[1], padding=0)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        # One switch of theme can send this event many times.
        restyled = event.type() == QEvent.Type.StyleChange and self._ready
        if restyled and current_theme() is not self._theme:
            self._dress()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._ready:
            self._label_axes()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if found := self._point_near(event.position()):
            series, index = self.chart.series[found[0]], found[1]
            name = series.notes[index] if index < len(series.notes) else series.label
            text = (
                f"{name}\n{self.chart.x_label}: {series.x[index]:.4g}"
                f"\n{self.chart.y_label}: {series.y[index]:.4g}"
            )
            QToolTip.showText(event.globalPosition().toPoint(), tooltip(text), self)
        else:
            QToolTip.hideText()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        found = self._point_near(event.position())
        if found and event.button() == Qt.MouseButton.LeftButton:
            self.point_clicked.emit(*found)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """Keep pyqtgraph from a release whose press it has not seen."""

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        workspace, chart = self._workspace, self.chart
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Copy plot", lambda: copy_chart(workspace, chart))
        menu.addAction("Save plot…", lambda: save_chart_interactively(workspace, chart, self))
        menu.popup(event.globalPos())

    def _number_axes(self) -> None:
        """Choose the ticks. An empty chart has none, since its range is that of an earlier one."""
        logs = self.chart.log_x, self.chart.log_y
        for side, log, limits in zip(("bottom", "left"), logs, self._limits, strict=True):
            ticks = [_log_ticks(*limits)] if log and self.chart.series else None
            self.plotItem.getAxis(side).setTicks(ticks if self.chart.series else [])

    def _write_legend(self) -> None:
        if self._legend is not None:
            self._legend.clear()
            for name, colour in _names(self.chart).items():
                self._legend.addItem(new_item(colour, "current"), html.escape(name))

    def _dress(self) -> None:
        theme = self._theme = current_theme()
        self.setBackground(theme.card)
        for side in ("left", "bottom"):
            self.plotItem.getAxis(side).setPen(theme.border)
            self.plotItem.getAxis(side).setTextPen(theme.muted)
        if self._legend is not None:
            self._legend.setLabelTextColor(theme.text)
        self._label_axes()
        self._write_legend()

    def _label_axes(self) -> None:
        text = self.chart.y_label
        share = (self.height() - _X_AXIS_HEIGHT) / max(
            self.fontMetrics().horizontalAdvance(text), 1
        )
        lines = textwrap.wrap(text, max(12, int(share * len(text))), break_long_words=False)
        for side, texts in (("bottom", [self.chart.x_label]), ("left", lines)):
            markup = "<br>".join(map(html.escape, texts))
            self.plotItem.setLabel(side, markup, color=current_theme().muted)

    def _point_near(self, position: QPointF) -> tuple[int, int] | None:
        view = self.plotItem.vb
        cursor = view.mapSceneToView(self.mapToScene(position.toPoint()))
        pixel_width, pixel_height = view.viewPixelSize()
        found, nearest = None, float(_HOVER_PIXELS)
        for number, series in enumerate(self.chart.series):
            if series.kind == "trail" or not len(series.x):
                continue
            x, y = on_axis(series.x, self.chart.log_x), on_axis(series.y, self.chart.log_y)
            distances = np.hypot((x - cursor.x()) / pixel_width, (y - cursor.y()) / pixel_height)
            index = int(np.argmin(np.nan_to_num(distances, nan=np.inf)))
            if distances[index] <= nearest:
                found, nearest = (number, index), distances[index]
        return found


def _scales(chart: Chart) -> tuple[bool, bool, bool]:
    return chart.log_x, chart.log_y, bool(chart.series)


def _names(chart: Chart) -> dict[str, str]:
    """Return the colour of each name in the legend."""
    return {series.label: series.colour for series in chart.series if series.label}


def _limits(parts: list[Array], held: tuple[float, float]) -> tuple[float, float]:
    """Return an axis's range. It is held while it suits, which is calmer and far quicker."""
    values = np.concatenate([[], *parts])
    values = values[np.isfinite(values)]
    if not len(values):
        return held
    low, high, span = float(values.min()), float(values.max()), held[1] - held[0]
    if held[0] + 0.04 * span <= low and high <= held[1] - 0.04 * span and high - low > 0.7 * span:
        return held
    margin = (high - low) / 10 or abs(low) / 10 or 1
    return low - margin, high + margin


def _log_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Return the places and texts of round numbers between two exponents, as many as have room."""
    for leads in (range(1, 10), (1, 2, 5), (1,)):
        numbers = np.outer(10.0 ** np.arange(np.floor(low), high), leads).ravel()
        numbers = numbers[(numbers >= 10**low) & (numbers <= 10**high)]
        if len(numbers) <= _MOST_LOG_TICKS:
            break
    if len(numbers) < 2:  # the range is too narrow to hold round numbers
        numbers = np.logspace(low, high, 5)[1:-1]
    numbers = numbers[:: -(-len(numbers) // _MOST_LOG_TICKS)]
    return [(np.log10(number), f"{float(f'{number:.3g}'):,g}") for number in numbers]
