"""Legends for print. They lie below the axes, where they hide nothing."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from bipviewer.export.chart import Chart
from bipviewer.export.marks import look_of
from bipviewer.export.rendering import FAINT_INK, INK, plain_text

_PANEL_LETTERS = 58
_MARK_LETTERS = 8


def legend_below(axes: Axes, chart: Chart) -> Legend | None:
    """Give one panel its own legend, if it has anything to name."""
    under_x_label = ScaledTranslation(0, -0.4, axes.figure.dpi_scale_trans)
    place = {"bbox_to_anchor": (0.5, 0), "bbox_transform": axes.transAxes + under_x_label}
    return _draw(axes, [chart], 1, loc="upper center", borderaxespad=0, **place)


def shared_legend(figure: Figure, charts: Sequence[Chart], panels_wide: int) -> None:
    """Give all panels one legend."""
    _draw(figure, charts, panels_wide, loc="outside lower center")


def can_share(charts: Sequence[Chart]) -> bool:
    """Return whether there are several charts, with the same labels in the same colours."""
    named = {frozenset((s.label, s.colour) for s in chart.series if s.label) for chart in charts}
    return len(charts) > 1 and len(named) == 1


def legend_lines(charts: Sequence[Chart], panels_wide: int = 1) -> int:
    """Return how many lines of text the legend of `charts` takes."""
    labels = _wrapped(list(_entries(charts)), panels_wide)
    lines = sum(label.count("\n") + 1 for label in labels)
    return math.ceil(lines / _columns(labels, panels_wide))


def _entries(charts: Sequence[Chart]) -> dict[str, list[dict[str, Any]]]:
    """Return the marks of each label, then those that the charts' keys explain."""
    entries: dict[str, list[dict[str, Any]]] = {}
    for series in (series for chart in charts for series in chart.series if series.label):
        marks, look = entries.setdefault(series.label, []), look_of(series.kind, series.colour)
        if not marks or (look not in marks and series.kind != "ticks"):
            marks.append(look)
    for chart in charts:
        drawn = {series.kind for series in chart.series if len(series.x)}
        entries |= {text: [look_of(k, FAINT_INK)] for k, text in chart.key.items() if k in drawn}
    return entries


def _wrapped(labels: Sequence[str], panels_wide: int) -> list[str]:
    return [textwrap.fill(label, panels_wide * _PANEL_LETTERS - _MARK_LETTERS) for label in labels]


def _columns(labels: Sequence[str], panels_wide: int) -> int:
    return max(1, panels_wide * _PANEL_LETTERS // (_MARK_LETTERS + max(map(len, ["", *labels]))))


def _draw(
    owner: Axes | Figure, charts: Sequence[Chart], panels_wide: int, **place: Any
) -> Legend | None:
    if not (entries := _entries(charts)):
        return None
    labels = _wrapped(list(entries), panels_wide)
    handles: Any = [tuple(Line2D([], [], **look) for look in marks) for marks in entries.values()]
    legend = owner.legend(
        handles,
        labels,
        ncols=_columns(labels, panels_wide),
        fontsize=7,
        handlelength=2.6,
        columnspacing=1.2,
        frameon=False,
        **place,
    )
    for text in legend.get_texts():
        text.set(color=INK, **plain_text())
    return legend
