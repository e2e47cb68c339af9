"""A chart's series as pyqtgraph's curves and markers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PySide6.QtGui import QColor

# isort: split
# After PySide6, or pyqtgraph would pick PyQt where that is installed too.
import pyqtgraph as pg

from bipviewer.core.arrays import Array
from bipviewer.export.plotting.chart import Chart, Numbers, Series, bin_edges, drawable
from bipviewer.gui.widgets.theme import current_theme, text_scale


@dataclass(frozen=True, eq=False)
class Stroke:
    """What one item draws, in the coordinates of the axes."""

    colour: str
    kind: str
    x: Array
    y: Array


class ChartItems:
    """The items in a view. They are costly to make, so each lasts as long as its stroke does."""

    def __init__(self, view: pg.ViewBox) -> None:
        self._view = view
        self._items: dict[tuple[str, str, int], pg.PlotCurveItem | pg.ScatterPlotItem] = {}

    def show(self, strokes: list[Stroke]) -> None:
        """Draw `strokes` and nothing else, the later ones on top."""
        unused, self._items = self._items, {}
        seen: Counter[tuple[str, str]] = Counter()
        for height, stroke in enumerate(strokes):
            look = stroke.colour, stroke.kind
            seen[look] += 1
            item = unused.pop((*look, seen[look]), None)
            if item is None:
                item = new_item(*look)
                self._view.addItem(item, ignoreBounds=True)
            self._items[*look, seen[look]] = item
            item.setZValue(height)
            _fill(item, stroke.x, stroke.y)
        for item in unused.values():
            self._view.removeItem(item)


def strokes_of(chart: Chart) -> list[Stroke]:
    """Return the strokes that draw `chart`."""
    return [
        Stroke(series.colour, kind, on_axis(x, chart.log_x), on_axis(y, chart.log_y))
        for series in chart.series
        for kind, x, y in _parts(series)
    ]


def on_axis(values: Numbers, log: bool) -> Array:
    """Return where `values` lie on an axis. On a log axis, those not above zero are missing."""
    numbers = drawable(values, log)
    return np.log10(numbers) if log else numbers


def new_item(colour: str, kind: str) -> pg.PlotCurveItem | pg.ScatterPlotItem:
    """Return an empty item in the style of `kind`."""
    scale = text_scale()
    if kind == "bars":
        return pg.PlotCurveItem(pen=pg.mkPen(colour, width=1.5 * scale), connect="pairs")
    if kind in ("line", "trail"):
        # A projector loses thinner lines.
        pen = (
            pg.mkPen(colour, width=3 * scale) if kind == "line" else pg.mkPen(_veiled(colour, 150))
        )
        return pg.PlotCurveItem(pen=pen, connect="finite", antialias=True)
    size = {"points": 8, "dots": 6, "current": 15, "joined": 9, "moving": 8, "ticks": 10}[kind]
    card = current_theme().card
    fills = {"points": None, "moving": card, "dots": _veiled(colour, 170)}
    rims = {"points": colour, "moving": colour, "current": card}
    return pg.ScatterPlotItem(
        size=size * scale,
        symbol="d" if kind == "ticks" else "o",
        pen=pg.mkPen(rims[kind], width=1.8 * scale) if kind in rims else None,
        brush=fills.get(kind, colour),
        antialias=True,
    )


def _fill(item: pg.PlotCurveItem | pg.ScatterPlotItem, x: Array, y: Array) -> None:
    if isinstance(item, pg.ScatterPlotItem):
        present = np.isfinite(x + y)
        x, y = x[present], y[present]
    if not all(map(np.array_equal, item.getData(), (x, y))):
        item.setData(x=x, y=y)


def _parts(series: Series) -> Iterator[tuple[str, Array, Array]]:
    x, y = np.asarray(series.x, float), np.asarray(series.y, float)
    if series.kind == "steps":
        yield "line", *_outline(x, y)
        return
    if series.kind == "joined":
        yield "line", x, y
    moving = np.asarray(series.moving, bool) if any(series.moving) else np.zeros(len(x), bool)
    yield series.kind, x[~moving], y[~moving]
    if moving.any():
        yield "moving", x[moving], y[moving]
    if series.x_spread is not None:
        yield "bars", _ends(x, series.x_spread), np.repeat(y, 2)
    if series.y_spread is not None:
        yield "bars", np.repeat(x, 2), _ends(y, series.y_spread)


def _outline(centres: Array, heights: Array) -> tuple[Array, Array]:
    if len(centres) < 2:
        return centres, heights
    return np.repeat(bin_edges(centres), 2)[1:-1], np.repeat(heights, 2)


def _ends(centres: Array, spread: Numbers) -> Array:
    return np.stack([centres - spread, centres + spread], axis=1).ravel()


def _veiled(colour: str, alpha: int) -> QColor:
    veiled = QColor(colour)
    veiled.setAlpha(alpha)
    return veiled
