"""Charts drawn for print, and the numbers behind them."""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from matplotlib.transforms import ScaledTranslation

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.export.chart import Chart, Series
from bipviewer.export.files import CHART_SUFFIXES, FilePath, checked_suffix, table_beside
from bipviewer.export.rendering import FAINT_INK, INK, PRINT_DOTS_PER_INCH, plain_text, save_figure
from bipviewer.export.tables import Row, write_csv

_PANEL_INCHES = (4.8, 3.4)
_LINE_INCHES = 0.17
_LEGEND_LETTERS, _NOTE_LETTERS = 64, 70

_LOOKS: dict[str, dict[str, Any]] = {
    "line": {"linewidth": 1.6},
    "trail": {"linewidth": 1.0, "alpha": 0.35, "zorder": 1.8},
    "points": {"linestyle": "", "marker": "o", "markersize": 6, "markerfacecolor": "none"},
    "dots": {"linestyle": "", "marker": "o", "markersize": 3.2, "markeredgewidth": 0, "alpha": 0.7},
    "current": {"linestyle": "", "marker": "o", "markersize": 7.5, "zorder": 3},
    "joined": {"linewidth": 1.4, "marker": "o", "markersize": 4},
    "steps": {"linewidth": 1.5},
    "ticks": {"linestyle": "", "marker": "|", "markersize": 9},
}


def draw_chart(axes: Axes, chart: Chart) -> None:
    """Draw `chart` on `axes`, with its title, labels, legend and note."""
    for series in chart.series:
        _draw_series(axes, series, chart)
    axes.set_title(textwrap.fill(chart.title, 52), loc="left", size=11, color=INK, **plain_text())
    axes.set_xlabel(chart.x_label, size=9.5, color=INK, **plain_text())
    axes.set_ylabel(textwrap.fill(chart.y_label, 42), size=9.5, color=INK, **plain_text())
    for axis, set_scale, log, values in (
        (axes.xaxis, axes.set_xscale, chart.log_x, [series.x for series in chart.series]),
        (axes.yaxis, axes.set_yscale, chart.log_y, [series.y for series in chart.series]),
    ):
        shown = _drawable(np.concatenate([[], *values]), log)
        shown = shown[np.isfinite(shown)]
        if log and shown.size:
            set_scale("log")
        _place_ticks(axis, shown, log)
    if chart.equal_scales:
        axes.set_aspect("equal", "datalim")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT_INK)
    axes.tick_params(which="both", labelsize=8.5, color=FAINT_INK, labelcolor=INK)
    axes.grid(color="#E8E8E8", linewidth=0.6)
    axes.set_axisbelow(True)
    legend = _draw_legend(axes, chart)
    if chart.note:
        axes.annotate(
            textwrap.fill(chart.note, _NOTE_LETTERS),
            (0.5, 0),
            (0, -3),
            xycoords=legend or axes.xaxis.label,
            textcoords="offset points",
            ha="center",
            va="top",
            size=7.5,
            color=FAINT_INK,
            **plain_text(),
        )


def charts_figure(charts: Chart | Sequence[Chart], columns: int | None = None) -> Figure:
    """Return a figure with a panel for each chart: by default, up to three in a row."""
    charts = _as_list(charts)
    columns = min(columns or (2 if len(charts) == 4 else 3), len(charts))
    rows = math.ceil(len(charts) / columns)
    height = _PANEL_INCHES[1] + _LINE_INCHES * max(map(_lines_below, charts))
    layout = ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.08)
    figure = Figure((columns * _PANEL_INCHES[0], rows * height), PRINT_DOTS_PER_INCH, layout=layout)
    for index, chart in enumerate(charts):
        draw_chart(figure.add_subplot(rows, columns, index + 1), chart)
    return figure


def save_chart(
    charts: Chart | Sequence[Chart], path: FilePath, columns: int | None = None
) -> list[Path]:
    """Write PNG, SVG or PDF with the numbers beside it as CSV, or CSV alone. Return the paths."""
    panels = _as_list(charts)
    rows = (row for chart in panels for row in _rows(chart))
    return save_with_numbers(lambda: charts_figure(panels, columns), rows, path)


def save_with_numbers(
    draw: Callable[[], Figure], rows: Iterable[Row], path: FilePath
) -> list[Path]:
    """Write any figure as `save_chart` does. It is not drawn where CSV alone is wanted."""
    written = [Path(path)]
    if checked_suffix(path, CHART_SUFFIXES) != ".csv":
        save_figure(draw(), path)
        written.append(table_beside(path))
    write_csv(rows, written[-1])
    return written


def _as_list(charts: Chart | Sequence[Chart]) -> list[Chart]:
    if not charts:
        raise InputError("There is no plot to draw.")
    return [charts] if isinstance(charts, Chart) else list(charts)


def _rows(chart: Chart) -> Iterator[Row]:
    for series in chart.series:
        extras = {"x_spread": series.x_spread, "y_spread": series.y_spread, "note": series.notes}
        for index, (x, y) in enumerate(zip(series.x, series.y, strict=True)):
            yield {
                "chart": chart.title,
                "series": series.label,
                "kind": series.kind,
                "x_label": chart.x_label,
                "x": x,
                "y_label": chart.y_label,
                "y": y,
            } | {name: v[index] for name, v in extras.items() if v is not None and len(v)}


def _drawable(numbers: Any, log: bool) -> Array:
    """Return floats, with NaN for those that a logarithmic axis has no place for."""
    values = np.asarray(numbers, float)
    return np.where(values > 0, values, np.nan) if log else values


def _draw_series(axes: Axes, series: Series, chart: Chart) -> None:
    x, y = _drawable(series.x, chart.log_x), _drawable(series.y, chart.log_y)
    if series.x_spread is not None or series.y_spread is not None:
        look: dict[str, Any] = {"ecolor": series.colour, "elinewidth": 0.9, "capsize": 2}
        axes.errorbar(x, y, series.y_spread, series.x_spread, fmt="none", **look)
    if series.kind == "steps" and len(x) > 1:
        edges = np.exp(_bin_edges(np.log(x))) if chart.log_x else _bin_edges(x)
        x, y = np.repeat(edges, 2), np.pad(np.repeat(y, 2), 1, constant_values=0)
        y = _drawable(y, chart.log_y)
    look = {"markeredgewidth": 1.3} | _LOOKS[series.kind]
    if len(x) == 1:
        look.setdefault("marker", ".")  # a line through one point would not show
    axes.plot(x, y, color=series.colour, label=series.label, **look)


def _bin_edges(centres: Array) -> Array:
    extended = np.pad(centres, 1, "reflect", reflect_type="odd")
    return (extended[:-1] + extended[1:]) / 2


def _place_ticks(axis: Axis, values: Array, log: bool) -> None:
    """Label ticks with whole numbers such as 250,000, never with an offset in the corner."""
    decades = math.log10(values.max() / values.min()) if log and values.size else 0
    if decades > 0.9:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.2 else (1,)))
    else:
        whole = values.size > 0 and bool(np.all(values == np.rint(values)))
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.9g}".replace("-", "−")))
    axis.set_minor_formatter(NullFormatter())


def _legend_labels(chart: Chart) -> tuple[list[str], int]:
    """Return the distinct labels, and how many of them fit side by side."""
    labels = list(dict.fromkeys(series.label for series in chart.series if series.label))
    return labels, max(1, _LEGEND_LETTERS // (8 + max(map(len, labels), default=0)))


def _lines_below(chart: Chart) -> int:
    labels, columns = _legend_labels(chart)
    lines = sum(len(textwrap.wrap(label, _LEGEND_LETTERS)) for label in labels)
    return math.ceil(lines / columns) + len(textwrap.wrap(chart.note, _NOTE_LETTERS))


def _draw_legend(axes: Axes, chart: Chart) -> Legend | None:
    """Give each label one entry with all of its marks, below the axes, where it hides nothing."""
    labels, columns = _legend_labels(chart)
    if not labels:
        return None
    marks = [tuple(line for line in axes.lines if line.get_label() == label) for label in labels]
    under_x_label = ScaledTranslation(0, -0.45, axes.figure.dpi_scale_trans)
    legend = axes.legend(
        [lines[:1] + tuple(m for m in lines[1:] if m.get_marker() != "|") for lines in marks],
        [textwrap.fill(label, _LEGEND_LETTERS) for label in labels],
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=axes.transAxes + under_x_label,
        borderaxespad=0,
        ncols=columns,
        fontsize=8,
        columnspacing=1.4,
        frameon=False,
    )
    for text in legend.get_texts():
        text.set(color=INK, **plain_text())
    return legend
