"""Figure 4 carried on with fresh patches: the report's guess that much data replaces BIP."""

import dataclasses
from collections.abc import Mapping

from bipviewer.core.quantities import QUANTITIES
from bipviewer.experiments.harness import protocol
from bipviewer.experiments.harness.protocol import BIP, FEWER, SAME, SC, ratio
from bipviewer.experiments.harness.results import (
    Check,
    Entry,
    Plot,
    Report,
    Request,
    Table,
    Verdict,
)
from bipviewer.experiments.harness.trials import Trial, run_plan, trials_of
from bipviewer.export.charts.sweep_charts import Point
from bipviewer.export.plotting.chart import Chart, Series

# By a method's label, the patches drawn, and whether they were fresh.
Points = Mapping[tuple[str, int, bool], Point]

_STEPS, _LEAST_BATCH = 2000, 256


def extended(report: Report, request: Request, fixed: int) -> Report:
    """Add runs on fresh patches, and a control that draws as often from `fixed` patches."""
    if request.quick:
        size, draws, repeats = 40, [3000, 12_000], 2
    else:
        size, draws, repeats = 150, [100_000, 1_000_000, 10_000_000], 3
    plan = {
        (label, count, fresh): _trials(request, label, size, count, fixed, fresh, repeats)
        for fresh, counts in ((False, draws[-1:]), (True, draws))
        for count in counts
        for label in (SC, BIP)
    }
    found = run_plan(request, plan)
    points = {key: found[key] for key in plan}
    sources = {True: "fresh patches", False: f"{fixed:,} patches"}
    rows: list[dict[str, Entry]] = [
        {"Method": label, "Draws": count, "From": sources[fresh], **protocol.summary(point)}
        for (label, count, fresh), point in points.items()
    ]
    charts = [_chart(points, draws, figure) for figure in ("feature_bits", "relative_error")]
    places = found.dataset.fresh[0].n_places if found.dataset.fresh[0] else 0
    note = (
        f"Fresh patches are drawn at random from {places:,} places. Their batches grow with the "
        f"draws, to last {_STEPS:,} steps, so that the optimizer's memory grows with the data."
    )
    return dataclasses.replace(
        report,
        settings={**report.settings, "Work with fresh patches": found.cost()},
        verdicts=[*report.verdicts, verdict(points, draws[-1])],
        exhibits=[
            *report.exhibits,
            Plot("endless", f"With fresh patches, at M = {size}.", charts),
            Table("endless-summary", "The same, with a control that reuses its patches.", rows),
        ],
        notes=list(dict.fromkeys([*report.notes, *found.notes(), note])),
    )


def verdict(points: Points, most: int) -> Verdict:
    """Judge the guess: BIP is not needed if it saves few bits, or pays for them in error."""
    bits, error = (
        ratio(points[BIP, most, True].mean(figure), points[SC, most, True].mean(figure))
        for figure in ("feature_bits", "relative_error")
    )
    rule = f"BIP saves under {1 - FEWER:.0%} of the bits, or has over {SAME:.0%} more error"
    needless = bits > FEWER or error > 1 + SAME
    return Verdict(
        f"With {most:,} fresh patches, BIP is not needed",
        [Check(rule, needless, f"{bits:.3f}× the bits, {error:.3f}× the error")],
    )


def _trials(
    request: Request, label: str, size: int, draws: int, fixed: int, fresh: bool, repeats: int
) -> list[Trial]:
    settings = dataclasses.replace(request.settings, fresh_patches=fresh)
    batch_size = max(_LEAST_BATCH, draws // _STEPS)
    model = protocol.models(request.quick)[label].having(n_components=size, batch_size=batch_size)
    model = dataclasses.replace(model, epochs=draws / fixed)
    return trials_of(dataclasses.replace(request, settings=settings), model, fixed, repeats)


def _chart(points: Points, draws: list[int], figure: str) -> Chart:
    quantity = QUANTITIES[figure]
    series = [
        Series(
            label,
            protocol.colour_of(label),
            [count / 1000 for count in draws],
            [quantity.scaled(points[label, count, True].mean(figure)) for count in draws],
            "joined",
            y_spread=[
                quantity.scaled(points[label, count, True].spread(figure)) for count in draws
            ],
        )
        for label in (SC, BIP)
    ]
    return Chart(quantity.label, "Fresh patches (thousands)", quantity.axis, series, log_x=True)
