"""How each kind of series looks in print."""

from typing import Any

from bipviewer.export.chart import COLOURS, SeriesKind

# Each colour has its own shape and dashes, so that a page in black and white loses nothing.
_SHAPES = "os^DvP<X"
_DASHES = ("-", "--", "-.", ":", (0, (7, 1.5)), (0, (4, 1, 1, 1, 1, 1)), (0, (2, 1)), (0, (1, 3)))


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
        "joined": {"marker": _SHAPES[index], "markersize": 3, "linewidth": 1.1},
        "steps": {**line, "linewidth": 1.2},
        "ticks": {**marks, "marker": "|", "markersize": 7},
    }
    return {"color": colour, "markeredgewidth": 1} | looks[kind]
