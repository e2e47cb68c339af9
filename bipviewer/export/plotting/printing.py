"""Charts drawn for print with matplotlib, and the numbers behind them."""

import math
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.export.plotting.chart import Chart, Series, bin_edges, drawable
from bipviewer.export.plotting.legends import (
    can_share,
    legend_below,
    legend_lines,
    look_of,
    shared_legend,
)
from bipviewer.export.writers.files import (
    CHART_SUFFIXES,
    FilePath,
    Row,
    checked_suffix,
    table_beside,
    write_csv,
)
from bipviewer.export.writers.rendering import (
    FAINT_INK,
    INK,
    PRINT_DOTS_PER_INCH,
    plain_text,
    save_figure,
)


def draw_chart(axes: Axes, chart: Chart, *, legend: bool = True) -> None:
    """Draw `chart` on `axes`, with its title, labels, legend and note."""
    for series in chart.series:
        _draw_series(axes, series, chart)
    axes.set_title(textwrap.fill(chart.title, 42), loc="left", size=9, color=INK, **plain_text())
    axes.set_xlabel(textwrap.fill(chart.x_label, 50), size=8, color=INK, **plain_text())
    axes.set_ylabel(textwrap.fill(chart.y_label, 34), size=8, color=INK, **plain_text())
    _draw_axes(axes, chart)
    above_note = (legend and legend_below(axes, chart)) or axes.xaxis.label
    if lines := note_lines(chart):
        axes.annotate(
            "\n".join(lines),
            (0.5, 0),
            (0, -3),
            xycoords=above_note,
            textcoords="offset points",
            ha="center",
            va="top",
            size=7,
            color=FAINT_INK,
            **plain_text(),
        )


def note_lines(chart: Chart) -> list[str]:
    """Return the chart's footer and note in lines that fit a panel."""
    return [*textwrap.wrap(chart.footer, 56), *textwrap.wrap(chart.note, 56)]


def _draw_axes(axes: Axes, chart: Chart) -> None:
    for axis, set_scale, log, values in (
        (axes.xaxis, axes.set_xscale, chart.log_x, [series.x for series in chart.series]),
        (axes.yaxis, axes.set_yscale, chart.log_y, [series.y for series in chart.series]),
    ):
        shown = drawable(np.concatenate([[], *values]), log)
        shown = shown[np.isfinite(shown)]
        if log and shown.size:
            set_scale("log")
        _place_ticks(axis, shown, log)
    if chart.equal_scales:
        axes.set_aspect("equal", "datalim")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT_INK)
    axes.tick_params(which="both", labelsize=7, color=FAINT_INK, labelcolor=INK)
    axes.grid(color="#E8E8E8", linewidth=0.5)
    axes.set_axisbelow(True)


def _draw_series(axes: Axes, series: Series, chart: Chart) -> None:
    x, y = drawable(series.x, chart.log_x), drawable(series.y, chart.log_y)
    if series.x_spread is not None or series.y_spread is not None:
        look: dict[str, Any] = {"ecolor": series.colour, "elinewidth": 0.7, "capsize": 1.5}
        axes.errorbar(x, y, series.y_spread, series.x_spread, fmt="none", **look)
    if series.kind == "steps" and len(x) > 1:
        edges = np.exp(bin_edges(np.log(x))) if chart.log_x else bin_edges(x)
        x, y = np.repeat(edges, 2), np.pad(np.repeat(y, 2), 1, constant_values=0)
        y = drawable(y, chart.log_y)
    look = look_of(series.kind, series.colour)
    if len(x) == 1:
        look.setdefault("marker", ".")  # a line through one point would not show
    axes.plot(x, y, label=series.label, **look)


def _place_ticks(axis: Axis, values: Array, log: bool) -> None:
    """Label ticks with whole numbers such as 250,000, never with an offset in the corner."""
    decades = math.log10(values.max() / values.min()) if log and values.size else 0
    if decades > 0.9:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2.2 else (1,)))
        axis.set_major_formatter(FuncFormatter(lambda value, _: _tick_label(value, 0)))
    else:
        whole = values.size > 0 and bool(np.all(values == np.rint(values)))
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
        axis.set_major_formatter(
            FuncFormatter(lambda value, _: _tick_label(value, _decimals(axis)))
        )
    axis.set_minor_formatter(NullFormatter())


def _decimals(axis: Axis) -> int:
    """Return the places that even ticks need, so that 18.0 stands beside 18.2."""
    step = np.diff(axis.get_majorticklocs()).min(initial=1)
    return math.ceil(-math.log10(step) - 1e-3)


def _tick_label(value: float, decimals: int) -> str:
    text = f"{value:z,.{decimals}f}" if 0 < decimals < 9 else f"{value:,.9g}"
    return text.replace("-", "−")


# A journal's column is about 3.5 inches wide, and its page takes two.
_PANEL_INCHES = (3.5, 2.6)
_LINE_INCHES = 0.15


def charts_figure(charts: Chart | Sequence[Chart], columns: int | None = None) -> Figure:
    """Return a figure with a lettered panel for each chart: by default, two or three in a row."""
    charts = _as_list(charts)
    columns = min(columns or (2 if len(charts) in (4, 5) else 3), len(charts))
    rows, shared = math.ceil(len(charts) / columns), can_share(charts)
    below = max(len(note_lines(c)) + (0 if shared else legend_lines([c])) for c in charts)
    lines = rows * below + (legend_lines(charts, columns) if shared else 0)
    inches = columns * _PANEL_INCHES[0], rows * _PANEL_INCHES[1] + lines * _LINE_INCHES
    layout = ConstrainedLayoutEngine(w_pad=0.06, h_pad=0.05)
    figure = Figure(inches, PRINT_DOTS_PER_INCH, layout=layout)
    for index, chart in enumerate(charts):
        if 1 < len(charts) <= len(ascii_lowercase):
            chart = replace(chart, title=f"({ascii_lowercase[index]}) {chart.title}")
        draw_chart(figure.add_subplot(rows, columns, index + 1), chart, legend=not shared)
    if shared:
        shared_legend(figure, charts, columns)
    return figure


def save_chart(
    charts: Chart | Sequence[Chart], path: FilePath, columns: int | None = None
) -> list[Path]:
    """Write PNG, SVG or PDF with the numbers beside it as CSV, or CSV alone. Return the paths."""
    panels = _as_list(charts)
    return save_with_numbers(lambda: charts_figure(panels, columns), chart_rows(panels), path)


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


def chart_rows(charts: Sequence[Chart]) -> Iterator[Row]:
    """Yield a row for each point."""
    points = [point for chart in charts for point in _points(chart)]
    # A series' own columns come last, also where the first point has no note.
    blank = dict.fromkeys(name for point, _ in points for name in point)
    for point, columns in points:
        yield {**blank, **point, **columns}


def _points(chart: Chart) -> Iterator[tuple[Row, Row]]:
    for series in chart.series:
        extras = {"x_spread": series.x_spread, "y_spread": series.y_spread, "note": series.notes}
        for index, (x, y) in enumerate(zip(series.x, series.y, strict=True)):
            point = {
                "chart": chart.title,
                "series": series.label,
                "kind": series.kind,
                "x_label": chart.x_label,
                "x": x,
                "y_label": chart.y_label,
                "y": y,
            } | {name: v[index] for name, v in extras.items() if v is not None and len(v)}
            yield point, series.columns
