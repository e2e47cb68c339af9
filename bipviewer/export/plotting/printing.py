"""Charts laid out for print, and the numbers behind them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from bipviewer.core.errors import InputError
from bipviewer.export.plotting.chart import Chart
from bipviewer.export.plotting.legends import can_share, legend_lines, shared_legend
from bipviewer.export.plotting.panels import draw_chart, note_lines
from bipviewer.export.writers.csv_files import Row, write_csv
from bipviewer.export.writers.files import CHART_SUFFIXES, FilePath, checked_suffix, table_beside
from bipviewer.export.writers.rendering import PRINT_DOTS_PER_INCH, save_figure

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
