"""Figure 3 of Chen et al. 2010: size against reconstruction error, and claims (i) to (iv)."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from bipviewer.core.quantities import BITS_PANELS
from bipviewer.experiments.chen2010 import figure3_claims as claims
from bipviewer.experiments.chen2010.figure3_claims import WITH_PREDICTOR, with_predictor
from bipviewer.experiments.harness import protocol
from bipviewer.experiments.harness.protocol import BOOSTED, PCA, PLAIN_BOOSTED, spread_of
from bipviewer.experiments.harness.results import Entry, Plot, Report, Request, Table
from bipviewer.experiments.harness.trials import FEED_FORWARD, Findings, Trial, run_plan, trials_of
from bipviewer.export.charts.sweep_charts import Line, Point, sweep_chart
from bipviewer.export.plotting.chart import Chart, Series, SeriesKind

_STOPPING = "Boosted BIP, stopped by validation"
_PREDICTOR_MARKS: Sequence[SeriesKind] = ("joined", "points", "current")


def run(request: Request) -> Report:
    """Train every method at every M on random splits, with and without the predictor."""
    if request.quick:
        sizes, boosted_sizes, splits = [40, 80], [40], 2
    else:
        sizes, boosted_sizes, splits = [80, 100, 150, 200], [80, 100, protocol.BOOSTED_SIZE], 10
    splits = request.repeats or splits
    n_patches = protocol.training_patches(request.quick)
    models = _models(request.quick, sizes, boosted_sizes)
    found = run_plan(
        request, {key: trials_of(request, m, n_patches, splits) for key, m in models.items()}
    )
    points: dict[str, dict[int, Point]] = {}
    for label, size in models:
        # An RBM may diverge on unusual data, and no claim here rests on one.
        if (label, size) in found or "RBM" not in label:
            points.setdefault(label, {})[size] = found[label, size]
    n_train, n_test = len(found.dataset.train), len(found.dataset.test)
    return Report(
        settings=found.settings()
        | {
            "M": f"{_listed(sizes)}; boosting {_listed(boosted_sizes)}",
            "Splits": f"{splits}, of {n_train:,} training and {n_test:,} test patches",
            "Epochs": f"{models[protocol.SC, sizes[0]].epochs} for sparse coding and BIP",
            "Predictor": f"β = {protocol.PREDICTOR_WEIGHT}",
        },
        verdicts=claims.verdicts(points),
        exhibits=[*_plots(points), *_tables(found, points)],
        notes=[
            *found.notes(),
            "The first panel has the common measure: the entropy of the rounded features, and "
            "their error with the same number of codes for all methods. The others have the "
            "report's count, and each method's own codes. Total bits are those of the features in "
            "use, plus 64 for each active code of 1,000 test patches.",
            "The panels count RBMs at a tenth of the cut-off, as the report does. The summary "
            "counts all methods at one.",
            "The report shows this figure without a table, so only its boosting size can be set "
            "beside ours.",
            *protocol.DEPARTURES,
        ],
    )


def _models(
    quick: bool, sizes: Sequence[int], boosted_sizes: Sequence[int]
) -> dict[tuple[str, int], Trial]:
    plain = protocol.models(quick)
    guided = {
        with_predictor(label): plain[label].having(predictor_weight=protocol.PREDICTOR_WEIGHT)
        for label in WITH_PREDICTOR
    }
    models = {
        (label, size): model.having(n_components=size)
        for label, model in (plain | guided).items()
        for size in (boosted_sizes if model.recipe.method == "boosted" else sizes)
    }
    most = sizes[-1]
    return models | {
        (_STOPPING, most): plain[BOOSTED].having(n_components=most, early_stopping=True)
    }


def _plots(points: claims.Points) -> Iterator[Plot]:
    lines = [
        Line(_legend(label, points), protocol.colour_of(label), [*points[label].values()])
        for label in protocol.models(quick=False)
        if label in points
    ]
    caption = "Each line runs through the values of M. Bars are ± one standard deviation."
    yield Plot(
        "all-methods", f"Every method, without the predictor. {caption}", _panels(lines, True)
    )
    sparse = [line for line in lines if "RBM" not in line.label and PCA not in line.label]
    yield Plot("sparse-coding", f"The sparse coding family alone. {caption}", _panels(sparse))
    caption = (
        "The effect of the predictor. Lines are trained without it. Trained with it, hollow marks "
        "are the exact codes, and large ones the feed-forward codes. Bars are as above."
    )
    yield Plot("predictor", caption, _predictor_panels(points))
    yield Plot("frequencies", "Boosting's spatial frequencies.", [_frequency_chart(points)])


def _legend(label: str, points: claims.Points) -> str:
    size, point = max(points[label].items())
    learned = point.mean("n_learned")
    return f"{label}, capped at the data's rank, {learned:.0f}" if learned < size else label


def _predictor_panels(points: claims.Points) -> list[Chart]:
    """Keep each method's colour, and tell its three kinds of codes apart by their marks."""
    lines = []
    for label in WITH_PREDICTOR:
        colour, guided = protocol.colour_of(label), [*points[with_predictor(label)].values()]
        lines += [
            Line(label, colour, [*points[label].values()]),
            Line(with_predictor(label), colour, guided),
            Line(f"{label}, feed-forward codes", colour, [*map(claims.feed_forward, guided)]),
        ]
    charts = []
    for chart in _panels(lines, log_x=True):
        marked = zip(chart.series, itertools.cycle(_PREDICTOR_MARKS))
        series = [dataclasses.replace(each, kind=kind, x_spread=None) for each, kind in marked]
        charts.append(dataclasses.replace(chart, series=series))
    return charts


def _panels(lines: Sequence[Line], log_x: bool = False) -> list[Chart]:
    charts = (sweep_chart(lines, panel, report_cutoffs=True) for panel in BITS_PANELS)
    return [dataclasses.replace(chart, title="", log_x=log_x) for chart in charts]


def _frequency_chart(points: claims.Points) -> Chart:
    series = []
    for label in (PLAIN_BOOSTED, BOOSTED):
        blocks = claims.block_frequencies(max(points[label].items())[1])
        numbers, spread = np.arange(blocks.shape[1]) + 1, blocks.std(axis=0)
        colour = protocol.colour_of(label)
        series.append(Series(label, colour, numbers, blocks.mean(axis=0), "joined", None, spread))
    return Chart("Peak frequency by block", "Block of 10 features", "Cycles per pixel", series)


def _tables(found: Findings, points: claims.Points) -> Iterator[Table]:
    rows: list[dict[str, Entry]] = [
        {"Method": label, "M": _size(size, point)}
        | protocol.summary(point)
        | _feed_forward_errors(point)
        for label in points
        if label != _STOPPING
        for size, point in points[label].items()
    ]
    caption = "Every method at every M, as mean ± standard deviation over the splits."
    yield Table("summary", caption, rows)
    stops: list[dict[str, Entry]] = [
        {"At most": size, "Ours": spread_of(point, "n_learned"), "Published": protocol.BOOSTED_SIZE}
        for size, point in points[_STOPPING].items()
    ]
    yield Table("stopping", "The number of features at which validation stops boosting.", stops)
    yield found.cells("method", "n_components")


def _size(size: int, point: Point) -> str:
    learned = point.mean("n_learned")
    return f"{learned:.0f} (the data's rank)" if learned < size else str(size)


def _feed_forward_errors(point: Point) -> dict[str, Entry]:
    names = {
        "Feed-forward error, all M codes (%)": f"{FEED_FORWARD}relative_error",
        "Cut to the number of own codes (%)": "sparse_feed_forward_error",
    }
    return {
        heading: spread_of(point, name, 100, 2) if name in point.figures[0] else None
        for heading, name in names.items()
    }


def _listed(sizes: Sequence[int]) -> str:
    return ", ".join(map(str, sizes))
