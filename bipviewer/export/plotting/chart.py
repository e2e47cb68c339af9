"""What a plot shows, apart from how it is drawn: the window and matplotlib both read this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from bipviewer.core.arrays import Array

# Okabe and Ito's colour-blind-safe set, with a violet and a grey that show on light and on dark.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#8C6BD9", "#8A8F98")

Numbers = Sequence[float] | Array
SeriesKind = Literal["line", "trail", "points", "dots", "current", "joined", "steps", "ticks"]


@dataclass(frozen=True, eq=False)
class Series:
    """Points of one colour. The legend has one entry for each distinct label.

    Kinds: "line"; "trail", a faint line; "points", large and hollow; "dots", small; "current",
    large and filled; "joined", points on a line; "steps", a histogram's outline around the bin
    centres `x`; "ticks", small marks such as the steps at which a knob moved.
    """

    label: str
    colour: str
    x: Numbers
    y: Numbers
    kind: SeriesKind = "line"
    x_spread: Numbers | None = None  # drawn as ± error bars
    y_spread: Numbers | None = None
    notes: Sequence[str] = ()  # a line of plain text for each point, shown on hovering
    # More columns for the CSV, alike for all points: their data, split and cut-off.
    columns: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Chart:
    """One pair of axes. All of its text is plain text, and axis labels carry their units."""

    title: str
    x_label: str
    y_label: str
    series: Sequence[Series] = ()
    log_x: bool = False
    log_y: bool = False
    note: str = ""  # such as which runs were left out, and why
    equal_scales: bool = False  # a unit is as long on both axes, so that angles are true
    key: Mapping[SeriesKind, str] = field(default_factory=dict)  # what the marks mean, in print
    footer: str = ""  # in print: the data and split that the numbers come from, and the cut-off


def drawable(numbers: Numbers, log: bool) -> Array:
    """Return floats, with NaN for those that a logarithmic axis has no place for."""
    values = np.asarray(numbers, float)
    return np.where(values > 0, values, np.nan) if log else values


def bin_edges(centres: Array) -> Array:
    """Return the edges of a histogram's bins, from two or more centres."""
    extended = np.pad(centres, 1, "reflect", reflect_type="odd")
    return (extended[:-1] + extended[1:]) / 2
