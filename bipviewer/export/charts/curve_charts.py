"""Runs with their trade-off curves, and what those say in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from bipviewer import core
from bipviewer.core.arrays import Array
from bipviewer.core.knobs import knobs_of
from bipviewer.core.measures import Measures
from bipviewer.core.quantities import BITS_PANELS
from bipviewer.export.charts.run_charts import bits_chart
from bipviewer.export.charts.sweep_charts import Line, Point, bars_caption, line_series
from bipviewer.export.plotting.chart import Chart, Series, colours_for, points_of
from bipviewer.export.tables.summaries import joined
from bipviewer.runs.snapshot import Snapshot
from bipviewer.runs.sweeps.curves import TradeOff, Value, curve_of

# Seeds differ by less than these shares of the size and of the error.
_SAME_SIZE = 0.05
_SAME_ERROR = 0.02
# A run is left off the plot if it would make an axis this many times as long. Runs that lie
# closer together than this share of their values count as that far apart.
_SQUEEZE = 2.5
_LEAST_SPAN = 0.05
_FEWER = {
    "feature-bits": ("fewer feature bits", "more feature bits"),
    "active-codes": ("fewer active codes", "more active codes"),
    "total-bits": ("fewer total bits", "more total bits"),
    "coded-size": ("smaller coded size", "larger coded size"),
}


@dataclass(frozen=True)
class Counting:
    """Which size is plotted against the error, and at which cut-off."""

    panel: str = "feature-bits"
    cutoff_multiple: float = 1
    report_cutoffs: bool = False

    def figures(self, measures: Measures) -> dict[str, float]:
        """Return the figures by name. Those that are not known are NaN."""
        found = measures.figures_at(self.cutoff_multiple, self.report_cutoffs)
        return {name: np.nan if value is None else value for name, value in found.items()}

    def mean(self, every: Sequence[Measures | None]) -> Array:
        """Return the mean size and error."""
        rows = [self.figures(measures) for measures in every if measures]
        return np.array([[row[name] for name in BITS_PANELS[self.panel]] for row in rows]).mean(0)


def trade_off_chart(
    snapshots: Sequence[Snapshot],
    curves: Sequence[TradeOff],
    colours: Sequence[str] | None = None,
    *,
    panel: str = "feature-bits",
    cutoff_multiple: float = 1,
    report_cutoffs: bool = False,
    reference: int = 0,
    live: bool = False,
) -> Chart:
    """Plot size against test error along the runs' curves. The options are `bits_chart`'s.

    A run without a curve is a dot. With `live`, every run has its dot, where it is now.
    """
    colours = colours or colours_for([run.method for run in snapshots])
    counting = Counting(panel, cutoff_multiple, report_cutoffs)
    plain = bits_chart(snapshots, colours, **vars(counting), reference=reference)
    dots = [series for series in plain.series if series.kind == "current"]
    comparable = [run for run in snapshots if run.data.matches(snapshots[reference].data)]
    drawn: dict[TradeOff, Series] = {}
    lines, kept, troubled = [], [], []
    # The reference comes first, so that it lends its colour to a shared curve.
    pairs = zip(comparable, dots, strict=True)
    for run, dot in sorted(pairs, key=lambda pair: pair[0] is not snapshots[reference]):
        curve = curve_of(run, curves)
        has_points = curve is not None and bool(traced_values(curve))
        if curve and has_points and curve not in drawn:
            lines.append(_line(run, curve, dot.colour, counting))
            drawn[curve] = replace(_series(lines[-1], curve, panel), columns=dot.columns)
            troubled += _troubled(run, curve)
        if live or not has_points:
            kept.append(dot)

    def place(series: Series) -> int:
        return [dot.label for dot in dots].index(series.label)

    return replace(
        plain,
        series=[*sorted(drawn.values(), key=place), *sorted(kept, key=place)],
        note=joined(
            plain.note, bool(troubled) * f"In poor health or failed: {', '.join(troubled)}"
        ),
        key={},
        footer=joined(plain.footer, bars_caption(lines)),
    )


def framed(chart: Chart) -> Chart:
    """Return `chart` with limits that leave out the runs that would squeeze the rest together."""
    logs = np.array([chart.log_x, chart.log_y])
    by_run: dict[str, list[Array]] = {}
    for series in (each for each in chart.series if each.kind != "trail"):
        points = points_of(series, chart)
        by_run.setdefault(series.label, []).extend(points[np.isfinite(points).all(axis=1)])
    runs = [np.array(points) for points in by_run.values() if points]
    if len(runs) < 2:
        return chart
    every = np.vstack(runs)
    middle = np.median(every, axis=0)
    runs.sort(key=lambda points: (np.abs(points - middle) / (middle + 1e-12)).max(axis=1).min())

    def spans(points: Array) -> Array:
        low, high = points.min(axis=0), points.max(axis=0)
        with np.errstate(all="ignore"):
            return np.where(logs, np.log(high / low), (high - low) / middle) + _LEAST_SPAN

    kept = runs[0]
    for points in runs[1:]:
        grown = np.vstack([kept, points])
        if len(np.unique(kept, axis=0)) == 1 or (spans(grown) <= _SQUEEZE * spans(kept)).all():
            kept = grown
    if len(kept) == len(every):
        return chart
    low, high = kept.min(axis=0), kept.max(axis=0)
    ratio, margin = np.exp(spans(kept) / 10), spans(kept) * middle / 10
    low, high = (
        np.where(logs, low / ratio, low - margin),
        np.where(logs, high * ratio, high + margin),
    )
    return replace(chart, x_limits=(low[0], high[0]), y_limits=(low[1], high[1]))


def traced_values(curve: TradeOff) -> list[Value]:
    """Return the values of the points that the curve has so far, as its series has them."""
    return [value for value in curve.values if curve.at(value)]


def comparison(
    run: Snapshot, others: Sequence[Snapshot], curves: Sequence[TradeOff], counting: Counting
) -> str:
    """Return how `run` compares with sparse coding or, without that, with the first other run.

    Nothing is said unless both are settled and healthy, and their curves share some errors.
    """
    rivals = [other for other in others if other is not run and other.data.matches(run.data)]
    baseline = min(rivals, key=lambda other: other.method != "sc", default=None)
    if baseline is None or not all(map(_is_sound, (run, baseline))):
        return ""
    own, theirs = (_settled_points(each, curves, counting) for each in (run, baseline))
    (size, error), (their_size, their_error) = own[0], theirs[0]
    higher_floor = max(own[:, 1].min(), theirs[:, 1].min())
    lower_ceiling = min(own[:, 1].max(), theirs[:, 1].max())
    if not 0 < higher_floor <= lower_ceiling * (1 + _SAME_ERROR):
        return ""
    rival, price = baseline.name, "at no more error"
    if error > their_error:
        price = f"with {error / their_error - 1:.0%} more error".replace(" 0%", " under 1%")
    if len(theirs) > 2 and curve_of(run, curves) is not curve_of(baseline, curves):
        their_size = _size_at(theirs[1:], error)
        rival, price = f"the curve of {rival}", "at the same error"
    if not (size > 0 and their_size > 0):  # or NaN: their curve does not reach this error
        return ""
    change = size / their_size - 1
    words = _FEWER[counting.panel][int(change > 0)]
    return f"{run.name}: {abs(change):.0%} {words} than {rival}, {price}"


def drift(run: Snapshot, curves: Sequence[TradeOff], counting: Counting) -> str:
    """Return a sentence if `run` has settled away from its curve, after its knobs were moved."""
    curve = curve_of(run, curves)
    if not (curve and run.recipe.edits and run.status == "settled" and run.measures):
        return ""
    if not (fresh := [each.measures for each in curve.at(curve.value_of(run)) if each.settled]):
        return ""
    with np.errstate(all="ignore"):
        changes = counting.mean([run.measures]) / counting.mean(fresh) - 1
    wordings = _FEWER[counting.panel], ("less error", "more error")
    for change, same, words in zip(changes, (_SAME_SIZE, _SAME_ERROR), wordings, strict=True):
        if same < abs(change) < np.inf:
            found = f"{abs(change):.0%} {words[int(change > 0)]} than a fresh run"
            return f"{run.name} remembers its earlier knobs: {found}"
    return ""


def _is_sound(run: Snapshot) -> bool:
    return run.status == "settled" and bool(run.measures) and not run.health


def _settled_points(run: Snapshot, curves: Sequence[TradeOff], counting: Counting) -> Array:
    """Return rows of size and error: the run's own, and then those along its curve."""
    curve = curve_of(run, curves)
    points = [curve.at(value) for value in curve.values] if curve else []
    sound = [point for point in points if point and point[0].settled and not point[0].trouble]
    return np.array(
        [counting.mean([run.measures]), *(counting.mean([o.measures for o in p]) for p in sound)]
    )


def _size_at(points: Array, error: float) -> float:
    """Return the least size at which a line through `points` has this error, or else NaN."""
    sizes = [
        size + (error - start) / (end - start) * (next_size - size)
        for (size, start), (next_size, end) in pairwise(points)
        if start != end and min(start, end) <= error <= max(start, end)
    ]
    return min(sizes, default=np.nan)


def _line(run: Snapshot, curve: TradeOff, colour: str, counting: Counting) -> Line:
    knob = knobs_of(core.LEARNERS[run.method]).get(curve.basis.knob)
    points = []
    for value in traced_values(curve):
        outcomes = curve.at(value)
        along = (knob, value) if knob and value is not None else None
        if knob and knob.name == "n_components":  # PCA and boosting can end with fewer
            along = knob, round(np.mean([each.size for each in outcomes]))
        remarks = (
            along[0].describe(along[1]) if along else "a fresh run",
            "" if outcomes[0].settled else "still moving",
            *dict.fromkeys(each.trouble for each in outcomes),
        )
        figures = [counting.figures(each.measures) for each in outcomes if each.measures]
        points.append(Point(joined(run.name, *remarks), figures, along=along))
    return Line(run.name, colour, points)


def _series(line: Line, curve: TradeOff, panel: str) -> Series:
    series = line_series(line, panel)
    points = [curve.at(value) for value in traced_values(curve)]
    more: dict[str, Sequence[object]] = {
        "steps": [float(np.mean([each.steps for each in point])) for point in points],
        "settled": [point[0].settled for point in points],
    }
    return replace(
        series,
        point_labels=[text * (text != after) for text, after in _with_next(series.point_labels)],
        moving=[not point[0].settled for point in points],
        point_columns={**series.point_columns, **more},
    )


def _with_next(labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    return zip(labels, [*(each.rpartition(" ")[2] for each in labels[1:]), ""], strict=False)


def _troubled(run: Snapshot, curve: TradeOff) -> list[str]:
    knob = knobs_of(core.LEARNERS[run.method]).get(curve.basis.knob)
    values = {
        value
        for (value, repeat), outcome in curve.outcomes.items()
        # A short run may well have features that it has yet to use.
        if outcome.trouble and (outcome.settled or not outcome.measures) and repeat < curve.repeats
    }
    return [
        f"{run.name} at {knob.describe(value)}" if knob and value is not None else run.name
        for value in curve.values
        if value in values
    ]
