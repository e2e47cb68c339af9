"""How each kind of series looks in print, and its legend, which lies below the axes."""

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from bipviewer.export.plotting.chart import COLOURS, Chart, Series, SeriesKind
from bipviewer.export.writers.page import PrintStyle
from bipviewer.export.writers.rendering import FAINT_INK, filled, inks_on, lettering, letters_across

# Each colour has its own shape and dashes, so that a page in black and white loses nothing.
_SHAPES = "os^DvP<X"
_DASHES = ("-", "--", "-.", ":", (0, (7, 1.5)), (0, (4, 1, 1, 1, 1, 1)), (0, (2, 1)), (0, (1, 3)))


def series_look(series: Series) -> dict[str, Any]:
    """Return `look_of` a series. A curve of one point is a ring, which shows on another's point."""
    if series.kind == "joined" and len(series.x) == 1:
        return look_of("points", series.colour) | {"markersize": 7, "zorder": 3}
    return look_of(series.kind, series.colour)


def look_of(kind: SeriesKind, colour: str) -> dict[str, Any]:
    """Return the properties of a matplotlib line."""
    index = COLOURS.index(colour) if colour in COLOURS else 0
    marks, line = {"linestyle": "", "marker": _SHAPES[index]}, {"linestyle": _DASHES[index]}
    looks: dict[SeriesKind, dict[str, Any]] = {
        "line": {**line, "linewidth": 1.3},
        "trail": {"linewidth": 0.8, "alpha": 0.45, "zorder": 1.8},
        "points": {**marks, "markersize": 4.5, "markerfacecolor": "none"},
        "dots": {**marks, "markersize": 2.8, "markeredgewidth": 0, "alpha": 0.7},
        "current": {**marks, "markersize": 5.5, "zorder": 3},
        "joined": {"marker": _SHAPES[index], "markersize": 3.5, "linewidth": 1.1},
        "steps": {**line, "linewidth": 1.2},
        "ticks": {**marks, "marker": "|", "markersize": 7},
    }
    return {"color": colour, "markeredgewidth": 1} | looks[kind]


_MARK_LETTERS = 8


def legend_below(axes: Axes, chart: Chart, inches: float, style: PrintStyle) -> Legend | None:
    """Give one panel, that is `inches` wide, its own legend, if it has anything to name."""
    below = style.font_size * (0.05 + 0.017 * axes.get_xlabel().count("\n"))
    under_x_label = ScaledTranslation(0, -below, axes.figure.dpi_scale_trans)
    place = {"bbox_to_anchor": (0.5, 0), "bbox_transform": axes.transAxes + under_x_label}
    return _draw(axes, [chart], inches, style, loc="upper center", borderaxespad=0, **place)


def shared_legend(figure: Figure, charts: Sequence[Chart], style: PrintStyle) -> None:
    """Give all panels one legend."""
    _draw(figure, charts, figure.get_figwidth(), style, loc="outside lower center")


def can_share(charts: Sequence[Chart]) -> bool:
    """Return whether there are several charts, with the same labels in the same colours."""
    named = {frozenset((s.label, s.colour) for s in chart.series if s.label) for chart in charts}
    return len(charts) > 1 and len(named) == 1


def legend_lines(charts: Sequence[Chart], inches: float, style: PrintStyle) -> int:
    """Return how many lines of text the legend of `charts` takes."""
    labels, columns = _arranged(list(_entries(charts)), inches, style)
    return math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)


def _entries(
    charts: Sequence[Chart], key_colour: str = FAINT_INK
) -> dict[str, list[dict[str, Any]]]:
    """Return the marks of each label, then those that the charts' keys explain."""
    entries: dict[str, list[dict[str, Any]]] = {}
    for series in (series for chart in charts for series in chart.series if series.label):
        marks, look = entries.setdefault(series.label, []), series_look(series)
        if not marks or (look not in marks and series.kind != "ticks"):
            marks.append(look)
    for chart in charts:
        drawn = {series.kind for series in chart.series if len(series.x)}
        entries |= {text: [look_of(k, key_colour)] for k, text in chart.key.items() if k in drawn}
    return entries


def _arranged(labels: Sequence[str], inches: float, style: PrintStyle) -> tuple[list[str], int]:
    """Return the labels in lines that fit, and how many columns there is room for."""
    letters = letters_across(inches, style, 7)
    wrapped = [filled(label, max(8, letters - _MARK_LETTERS)) for label in labels]
    return wrapped, max(1, letters // (_MARK_LETTERS + max(map(len, ["", *wrapped]))))


def _draw(
    owner: Axes | Figure, charts: Sequence[Chart], inches: float, style: PrintStyle, **place: Any
) -> Legend | None:
    inks = inks_on(owner.figure.get_facecolor())
    if not (entries := _entries(charts, inks.faint)):
        return None
    labels, columns = _arranged(list(entries), inches, style)
    handles: Any = [tuple(Line2D([], [], **look) for look in marks) for marks in entries.values()]
    legend = owner.legend(
        handles,
        labels,
        ncols=columns,
        fontsize=lettering(style, 7)["size"],
        handlelength=2.6,
        columnspacing=1.2,
        frameon=False,
        **place,
    )
    for text in legend.get_texts():
        text.set(color=inks.text, **lettering(style, 7))
    return legend
