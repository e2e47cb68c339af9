"""A live drawing of a `Chart`."""

import html
import textwrap
from typing import Any

import numpy as np
from PySide6.QtCore import QEvent, QPointF, Qt
from PySide6.QtGui import QColor, QContextMenuEvent, QMouseEvent, QResizeEvent
from PySide6.QtWidgets import QMenu, QToolTip, QWidget

# isort: split
# After PySide6, or pyqtgraph would pick PyQt where that is installed too.
import pyqtgraph as pg

from bipviewer.core.arrays import Array
from bipviewer.export.chart import Chart, Series
from bipviewer.gui.theme import current_theme
from bipviewer.gui.widgets import tooltip
from bipviewer.gui.workspace import Workspace

_HOVER_PIXELS = 12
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
        self._curves: list[pg.PlotDataItem] = []
        self._drawn_as: list[tuple[str, str, str]] = []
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
        self._dress()

    def set_chart(self, chart: Chart) -> None:
        """Show `chart`. Its items are reused where only the numbers have changed."""
        earlier, self.chart = self.chart, chart
        if (chart.log_x, chart.log_y) != (earlier.log_x, earlier.log_y):
            self.plotItem.setLogMode(chart.log_x, chart.log_y)
            for side, log in (("bottom", chart.log_x), ("left", chart.log_y)):
                self.plotItem.getAxis(side).setStyle(maxTickLevel=2 * log, maxTextLevel=2 * log)
        if (chart.x_label, chart.y_label) != (earlier.x_label, earlier.y_label):
            self._label_axes()
        if chart.equal_scales != earlier.equal_scales:
            self.plotItem.setAspectLocked(chart.equal_scales)
        self.setAccessibleName(chart.title)
        drawn = [part for series in chart.series for part in _parts(series)]
        drawn_as = [(series.label, series.colour, kind) for series, kind, _, _ in drawn]
        if drawn_as != self._drawn_as:
            self._rebuild(drawn_as)
        for curve, (_, _, x, y) in zip(self._curves, drawn, strict=True):
            if not (np.array_equal(curve.xData, x) and np.array_equal(curve.yData, y)):
                curve.setData(x, y)
        limits = (
            _limits([_on_axis(x, chart.log_x) for _, _, x, _ in drawn], self._limits[0]),
            _limits([_on_axis(y, chart.log_y) for _, _, _, y in drawn], self._limits[1]),
        )
        if limits != self._limits:
            self._limits = limits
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
        from bipviewer.gui import exporting  # which itself draws on the views

        workspace, chart = self._workspace, self.chart
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Copy plot", lambda: exporting.copy_chart(workspace, chart))
        menu.addAction(
            "Save plot…", lambda: exporting.save_chart_interactively(workspace, chart, self)
        )
        menu.popup(event.globalPos())

    def _rebuild(self, drawn_as: list[tuple[str, str, str]]) -> None:
        self.plotItem.clear()
        self._drawn_as = drawn_as
        self._curves = [
            self.plotItem.plot(**_style(colour, kind), dynamicRangeLimit=None)
            for _, colour, kind in drawn_as
        ]
        if self._legend is not None:
            self._legend.clear()
            for name, colour in {name: colour for name, colour, _ in drawn_as if name}.items():
                sample = pg.PlotDataItem([0], [0], **_style(colour, "current"))
                self._legend.addItem(sample, html.escape(name))

    def _dress(self) -> None:
        theme = self._theme = current_theme()
        self.setBackground(theme.card)
        for side in ("left", "bottom"):
            self.plotItem.getAxis(side).setPen(theme.border)
            self.plotItem.getAxis(side).setTextPen(theme.muted)
        if self._legend is not None:
            self._legend.setLabelTextColor(theme.text)
        self._label_axes()
        self._drawn_as = [("", "", "")]  # so that the legend is written anew
        self.set_chart(self.chart)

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
            x, y = _on_axis(series.x, self.chart.log_x), _on_axis(series.y, self.chart.log_y)
            distances = np.hypot((x - cursor.x()) / pixel_width, (y - cursor.y()) / pixel_height)
            index = int(np.argmin(np.nan_to_num(distances, nan=np.inf)))
            if distances[index] <= nearest:
                found, nearest = (number, index), distances[index]
        return found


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


def _on_axis(values: Any, log: bool) -> Array:
    values = np.asarray(values, float)
    return np.log10(np.where(values > 0, values, np.nan)) if log else values


def _parts(series: Series) -> list[tuple[Series, str, Array, Array]]:
    """Return the curves that draw `series`. Error bars are curves too, so log axes move them."""
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    if series.kind == "steps" and len(x) > 1:
        middles = (x[1:] + x[:-1]) / 2
        edges = np.concatenate([[2 * x[0] - middles[0]], middles, [2 * x[-1] - middles[-1]]])
        x, y = np.repeat(edges, 2)[1:-1], np.repeat(y, 2)
    if not np.isfinite(x + y).any():
        return []  # pyqtgraph cannot find the bounds of markers that are all missing
    parts = [(series, str(series.kind), x, y)]
    if series.x_spread is not None:
        parts.append((series, "bars", _ends(x, series.x_spread), np.repeat(y, 2)))
    if series.y_spread is not None:
        parts.append((series, "bars", np.repeat(x, 2), _ends(y, series.y_spread)))
    return parts


def _ends(centres: Array, spread: Any) -> Array:
    return np.stack([centres - spread, centres + spread], axis=1).ravel()


def _style(colour: str, kind: str) -> dict[str, Any]:
    faint, veiled = QColor(colour), QColor(colour)
    faint.setAlpha(110)
    veiled.setAlpha(170)
    line = {"pen": pg.mkPen(colour, width=2), "antialias": True}
    disc = {"pen": None, "symbol": "o", "symbolPen": None, "symbolBrush": colour, "antialias": True}
    styles: dict[str, dict[str, Any]] = {
        "line": line,
        "steps": line,
        "trail": line | {"pen": pg.mkPen(faint)},
        "bars": {"pen": pg.mkPen(colour), "connect": "pairs"},
        "points": disc
        | {"symbolSize": 8, "symbolBrush": None, "symbolPen": pg.mkPen(colour, width=1.6)},
        "dots": disc | {"symbolSize": 6, "symbolBrush": veiled},
        "current": disc | {"symbolSize": 12},
        "joined": disc | line | {"symbolSize": 7},
        "ticks": disc | {"symbol": "d", "symbolSize": 9},
    }
    return styles[kind]
