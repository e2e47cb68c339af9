"""What the runs' codes cost: bits a sample against error, as a plot and in words."""

import math
from collections.abc import Sequence

from bipviewer.core.common_measure import match, quantized
from bipviewer.core.measures import offset_of
from bipviewer.core.progress import Progress, ignore_progress, part_of
from bipviewer.core.quantities import rounded
from bipviewer.core.rate_distortion import (
    BreakEven,
    NoSharedErrors,
    RateCurve,
    bd_rate,
    break_even,
    rate_curve,
    shared_errors,
)
from bipviewer.data.dataset import Dataset
from bipviewer.export.charts.curve_charts import sound_baseline
from bipviewer.export.charts.run_charts import comparable
from bipviewer.export.plotting.chart import Chart, Series, colours_for
from bipviewer.export.tables.summaries import joined, with_data
from bipviewer.runs.snapshot import Snapshot


def code_curve(
    run: Snapshot, dataset: Dataset, progress: Progress = ignore_progress
) -> RateCurve | None:
    """Return the run's rate–distortion curve on the data that it learned from.

    A run has none if `dataset` is other data, if its filters slide, or if it lacks its plugin.
    """
    data = dataset.form_matching(run.data)
    if data is None or run.lacks_plugin or not run.atoms.allows("common coder"):
        return None
    levels = quantized(run.components)
    offset = match(levels, data.test, offset_of(run.learner())).offset
    return rate_curve(levels, data.train, data.test, offset, progress)


def code_curves(
    snapshots: Sequence[Snapshot], dataset: Dataset, progress: Progress = ignore_progress
) -> list[RateCurve | None]:
    """Return the `code_curve` of each run."""
    count = len(snapshots)
    return [
        code_curve(run, dataset, part_of(progress, index / count, (index + 1) / count))
        for index, run in enumerate(snapshots)
    ]


def code_bits_chart(
    snapshots: Sequence[Snapshot],
    curves: Sequence[RateCurve | None],
    colours: Sequence[str] | None = None,
    *,
    reference: int = 0,
) -> Chart:
    """Plot the bits of a sample's codes against its error. `curves` are the runs' `code_curves`.

    Only runs on the same input as `snapshots[reference]` are drawn; the note names the others.
    """
    colours = colours or colours_for([run.method for run in snapshots])
    runs, note = comparable(snapshots, colours, reference)
    curve_of = dict(zip(snapshots, curves, strict=True))
    series, reasons = [], {}
    for run, colour in runs:
        if curve := curve_of[run]:
            bits = [point.bits for point in curve.points]
            errors = [100 * point.error for point in curve.points]
            series.append(Series(run.name, colour, bits, errors, "joined"))
        elif obstacle := run.atoms.obstacle("common coder"):
            reasons[run.name] = obstacle
        elif run.lacks_plugin:
            reasons[run.name] = "its plugin is not loaded"
    left_out = (f"Left out, as {reason}: {name}" for name, reason in reasons.items())
    chart = Chart(
        "Bits of the codes against error",
        "Codes (bits a sample)",
        "Error (%)",
        series,
        note=joined(note, *left_out),
    )
    return with_data(chart, snapshots[reference].data, "test") if snapshots else chart


def code_comparison(
    run: Snapshot, snapshots: Sequence[Snapshot], curves: Sequence[RateCurve | None]
) -> str:
    """Return how the codes of `run` compare with its baseline's, which is that of `comparison`.

    `run` is one of `snapshots`, and `curves` are their `code_curves`.
    """
    curve_of = dict(zip(snapshots, curves, strict=True))
    rivals = [each for each in snapshots if each.atoms.allows("common coder")]
    baseline = sound_baseline(run, rivals)
    if baseline is None or baseline.measures is None or baseline.measures.matched_error is None:
        return ""
    ours, theirs = curve_of[run], curve_of[baseline]
    if ours is None or theirs is None:
        return ""
    try:
        change = bd_rate(ours, theirs)
    except NoSharedErrors:
        return f"{run.name} and {baseline.name} share no errors at which to compare their codes"
    cost = f"{abs(change):.0%} {'more' if change > 0 else 'fewer'} bits than"
    if round(100 * change) == 0:
        cost = "as many bits as"
    low, high = map(_per_cent, shared_errors(ours, theirs))
    sentence = f"{run.name}'s codes cost {cost} {baseline.name}'s at errors of {low}–{high}%"
    balance = break_even(ours, theirs, baseline.measures.matched_error)
    return f"{sentence}; {_balance_in_words(balance)}" if balance.more_dictionary_bits else sentence


def _balance_in_words(balance: BreakEven) -> str:
    is_smaller = balance.more_dictionary_bits < 0
    if math.isinf(balance.samples):
        verdict = "always pays" if is_smaller else "never pays"
    else:
        samples = max(1, float(f"{balance.samples:.2g}"))
        verdict = "stops paying" if is_smaller else "pays"
        verdict += f" after {samples:,.0f} {'sample' if samples < 1.5 else 'samples'}"
    size = "smaller" if is_smaller else "larger"
    return f"at {_per_cent(balance.error)}%, its {size} dictionary {verdict}"


def _per_cent(share: float) -> str:
    return rounded(100 * share)
