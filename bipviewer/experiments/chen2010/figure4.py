"""Figure 4 of Chen et al. 2010: the effect of more data, claim (v) and the remarks of §4.2."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

from bipviewer.core.errors import InputError
from bipviewer.core.progress import part_of
from bipviewer.core.quantities import QUANTITIES
from bipviewer.experiments.chen2010 import endless
from bipviewer.experiments.harness import protocol
from bipviewer.experiments.harness.protocol import (
    BIP,
    FEWER,
    OPTIMIZERS,
    RBM,
    SAME,
    SC,
    at_most,
    ratio,
)
from bipviewer.experiments.harness.results import (
    Check,
    Entry,
    Plot,
    Report,
    Request,
    Table,
    Verdict,
)
from bipviewer.experiments.harness.trials import Trial, load_samples, run_plan, trials_of
from bipviewer.export.charts.counting import Counting
from bipviewer.export.charts.sweep_charts import Point
from bipviewer.export.plotting.chart import COLOURS, Chart, Series

# By a method's label, M and N.
Points = Mapping[tuple[str, int, int], Point]

_RBM_BATCH = 100
_FAR_QUICKER = 5
_PANELS = ("feature_bits", "active_codes", "relative_error")


def run(request: Request) -> Report:
    """Train sparse coding and BIP with both optimizers, and the RBM, at every M and N."""
    if request.quick:
        sizes, counts, repeats = [40], [300, 1200], 2
    else:
        sizes, counts, repeats = [100, 150, 200, 300], [5000, 10_000, 30_000], 5
    are_patches = _check_enough_samples(request, counts[-1])
    plan = {
        (label, size, count): trials_of(request, model.having(n_components=size), count, repeats)
        for count in counts
        for size in sizes
        for label, model in _models(request.quick, count).items()
    }
    found = run_plan(request.during(0, 0.7), plan)
    labels = list(_models(request.quick, counts[0]))
    keys = [(label, m, n) for label in labels for m in sizes for n in counts]
    points = {key: _as_the_report_counts(found[key]) for key in keys}
    charts = [_chart(points, label, figure) for label in labels for figure in _PANELS]
    rows: list[dict[str, Entry]] = [
        {"Method": label, "M": m, "N": n, **protocol.summary(point)}
        for (label, m, n), point in points.items()
    ]
    report = Report(
        settings=found.settings()
        | {
            "M": ", ".join(map(str, sizes)),
            "N": "; ".join(f"{count:,}" for count in counts),
            "Repeats": repeats,
            "Epochs": f"{protocol.models(request.quick)[SC].epochs}; the report's optimizer "
            "stops by its own rule, at 20 or before",
        },
        verdicts=verdicts(points),
        exhibits=[
            Plot(
                "data-size", "Mean ± standard deviation against N. Each row is one method.", charts
            ),
            _times(points),
            Table("summary", "Every method, M and N, as mean ± standard deviation.", rows),
            found.cells("method", "n_components", "n_patches"),
        ],
        notes=[
            *found.notes(),
            "Training runs for a number of epochs, as in the report, so more data also means "
            "more updates.",
            "The RBM trains for as many epochs as sparse coding. The report gave it 500.",
            "Bits are the report's count, which has a tenth of the cut-off for the RBM.",
            protocol.REPORT_OPTIMIZER_DEPARTURE,
            *protocol.DEPARTURES,
        ],
    )
    if are_patches:
        return endless.extended(report, request.during(0.7, 1), counts[-1])
    note = "These pictures are used whole, so there are no fresh patches to go on with."
    return dataclasses.replace(report, notes=[*report.notes, note])


def label_of(method: str, optimizer: str) -> str:
    """Return the label of sparse coding or BIP under one of `OPTIMIZERS`."""
    return f"{method}, {OPTIMIZERS[optimizer]}"


def verdicts(points: Points) -> list[Verdict]:
    """Judge claim (v) and the two remarks. Ratios are geometric means over M."""
    sizes, counts = _axes(points)
    rbm, most = points[RBM, sizes[-1], counts[-1]].mean("training_seconds"), counts[-1]
    sparser, needless, quicker = [], [], []
    for optimizer, name in OPTIMIZERS.items():
        plain, bip = label_of(SC, optimizer), label_of(BIP, optimizer)
        sparser += _sparser_with_data(points, plain)
        pairs = [(points[bip, m, most], points[plain, m, most]) for m in sizes]
        share = protocol.mean_ratio(pairs, "feature_bits")
        rule = f"At N = {most:,}, with the {name}, BIP saves under {1 - FEWER:.0%} of the bits"
        error = protocol.mean_ratio(pairs, "relative_error")
        needless.append(
            Check(rule, share > FEWER, f"{share:.3f}× the bits, {error:.3f}× the error")
        )
        seconds = points[plain, sizes[-1], most].mean("training_seconds")
        rule = f"At the largest M and N, the RBM takes at most {{}} the CPU time of the {name}"
        detail = f" ({rbm:.1f} s against {seconds:.1f} s)"
        quicker.append(at_most(1 / _FAR_QUICKER, ratio(rbm, seconds), rule, detail))
    return [
        Verdict(
            "(v) More data alone gives sparser features", sparser + _sparser_with_data(points, RBM)
        ),
        Verdict("With much data, BIP is not needed", needless),
        Verdict("RBMs train far quicker than sparse coding", quicker),
    ]


def _check_enough_samples(request: Request, count: int) -> bool:
    """Refuse too few samples, which would be one set under several N. Return if they are cut."""
    settings = dataclasses.replace(request.settings, n_patches=count)
    dataset = load_samples(request, settings, part_of(request.progress, 0, 0))
    if len(dataset.train) < count:
        raise InputError(
            f"figure4 needs {count:,} training samples, and {dataset.info.name} has "
            f"{len(dataset.train):,}. Use more pictures, or cut patches with --samples patches."
        )
    return not (dataset.origin and dataset.origin.plan.whole)


def _sparser_with_data(points: Points, label: str) -> list[Check]:
    """Ask whether the bits fall at all, and then whether they fall by enough to matter."""
    sizes, counts = _axes(points)
    pairs = [(points[label, m, counts[-1]], points[label, m, counts[0]]) for m in sizes]
    clear = sum(_clearly_fewer_bits(*pair) for pair in pairs)
    bits, error = (protocol.mean_ratio(pairs, name) for name in ("feature_bits", "relative_error"))
    span = f"{label}: from N = {counts[0]:,} to {counts[-1]:,}"
    return [
        Check(
            f"{span} the feature bits fall by over two standard errors at every M",
            clear == len(pairs),
            f"at {clear} of {len(pairs)} values of M",
        ),
        Check(
            f"{span} they fall by {1 - FEWER:.0%} or more, with at most {SAME:.0%} more error",
            bits <= FEWER and error <= 1 + SAME,
            f"{bits:.3f}× the bits, {error:.3f}× the error",
        ),
    ]


def _clearly_fewer_bits(large: Point, small: Point) -> bool:
    variance = sum(
        point.spread("feature_bits") ** 2 / len(point.figures) for point in (large, small)
    )
    return small.mean("feature_bits") - large.mean("feature_bits") > 2 * math.sqrt(variance)


def _as_the_report_counts(point: Point) -> Point:
    counting = Counting("feature-bits", report_cutoffs=True)
    return dataclasses.replace(point, figures=[counting.counted(each) for each in point.figures])


def _models(quick: bool, n_patches: int) -> dict[str, Trial]:
    models, epochs = protocol.models(quick), protocol.models(quick)[SC].epochs or 0
    both = {}
    for label in (SC, BIP):
        both[label_of(label, "online")] = models[label]
        own_rule = dataclasses.replace(models[label], epochs=None)
        both[label_of(label, "report")] = own_rule.having(optimizer="report")
    updates = int(epochs * n_patches) // _RBM_BATCH
    return both | {RBM: models[RBM].having(n_updates=updates, batch_size=_RBM_BATCH)}


def _axes(points: Points) -> tuple[Sequence[int], Sequence[int]]:
    return sorted({m for _, m, _ in points}), sorted({n for _, _, n in points})


def _chart(points: Points, label: str, figure: str) -> Chart:
    (sizes, counts), quantity = _axes(points), QUANTITIES[figure]
    series = [
        Series(
            f"M = {m}",
            colour,
            [n / 1000 for n in counts],
            [quantity.scaled(points[label, m, n].mean(figure)) for n in counts],
            "joined",
            y_spread=[quantity.scaled(points[label, m, n].spread(figure)) for n in counts],
        )
        for m, colour in zip(sizes, COLOURS, strict=False)
    ]
    return Chart(label, "Training patches N (thousands)", quantity.axis, series, log_x=True)


def _times(points: Points) -> Table:
    sizes, counts = _axes(points)
    published = {label_of(SC, "report"): "one day", RBM: "30 minutes"}
    rows: list[dict[str, Entry]] = [
        {
            "Method": label,
            "Ours (CPU s)": protocol.spread_of(point, "training_seconds"),
            "Published, M = 300 and N = 30,000": published.get(label),
        }
        for (label, m, n), point in points.items()
        if (m, n) == (sizes[-1], counts[-1])
    ]
    return Table("times", f"Training time at M = {sizes[-1]} and N = {counts[-1]:,}.", rows)
