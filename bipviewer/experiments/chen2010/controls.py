"""The report's main claim on the common measure, with the controls that the report lacks.

Is BIP's dictionary smaller at the same error? And would an L1 penalty on the features, pruning or
more data have done as well?
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bipviewer.core.arrays import Array, unit_rows
from bipviewer.core.common_measure import entropy_bits, match, median_extent, quantized
from bipviewer.core.errors import InputError
from bipviewer.core.learners.base import Learner
from bipviewer.core.progress import Progress
from bipviewer.core.quantities import QUANTITIES
from bipviewer.data.dataset import Dataset
from bipviewer.data.settings import DataSettings
from bipviewer.experiments.chen2010 import controls_claims as claims
from bipviewer.experiments.chen2010.controls_claims import BIP, L1, PRUNED, Split, Splits
from bipviewer.experiments.harness import protocol
from bipviewer.experiments.harness.protocol import SC, range_of
from bipviewer.experiments.harness.results import Entry, Plot, Report, Request, Table
from bipviewer.experiments.harness.trials import Findings, Trial, load_samples, run_plan, trials_of
from bipviewer.export.plotting.chart import COLOURS, Chart, Series
from bipviewer.runs.recipe import Recipe

OVERLAPS = (0.003, 0.01, 0.02, 0.03, 0.1, 0.3)
FEATURE_L1S = (0.05, 0.12, 0.25, 0.5, 1.2)
# Pruning drops the entries below these multiples of a feature's root-mean-square entry.
THRESHOLDS = (0.3, 0.5, 0.7, 1.0, 1.4, 2.0, 2.5, 3.0, 4.0)

_SYMBOLS = {BIP: "α", L1: "γ", PRUNED: "threshold"}
_COLOUR_OF = {BIP: COLOURS[1], L1: COLOURS[2], PRUNED: COLOURS[0]}
_SIZE = QUANTITIES["coded_bytes"]
_TRAINING_PATCHES_MEASURED = 2000


def pruned(features: Array, threshold: float) -> Array:
    """Return unit features without their small entries. Each keeps its largest."""
    magnitudes = np.abs(unit_rows(features))
    least = np.minimum(threshold / math.sqrt(features.shape[1]), magnitudes.max(axis=1))
    return unit_rows(np.where(magnitudes >= least[:, None], features, 0))


def figures_of(features: Array, dataset: Dataset) -> dict[str, Any]:
    """Return the common measure of some features, with its error on each part of the data."""
    levels = quantized(features)
    test = match(levels, dataset.test)
    return {
        "coded_bytes": entropy_bits(levels) / 8,
        "matched_error": test.error,
        "validation_error": match(levels, dataset.validation).error,
        "training_error": match(levels, dataset.train[:_TRAINING_PATCHES_MEASURED]).error,
        "matched_codes": test.codes,
        "extent": median_extent(features, dataset.info.space.shape),
    }


class ControlTrial(Trial):
    """A trial that is judged by the common measure alone."""

    def measured(self, learner: Learner, dataset: Dataset) -> dict[str, Any]:
        return figures_of(learner.components_, dataset)


class PruningTrial(Trial):
    """Each of its figures is an array: before pruning, and then at each of `THRESHOLDS`."""

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"thresholds": THRESHOLDS}

    def measured(self, learner: Learner, dataset: Dataset) -> dict[str, Any]:
        found = [figures_of(pruned(learner.components_, t), dataset) for t in (0, *THRESHOLDS)]
        return {name: np.array([each[name] for each in found]) for name in found[0]}


def run(request: Request) -> Report:
    """Train sparse coding, BIP and the L1 penalty at each N, and prune sparse coding."""
    counts: tuple[int, ...]
    if request.quick:
        size, counts, draws, seeds = 40, (300, 1200), 6000, 1
    else:
        size, counts, draws, seeds = 150, (2000, 10_000, 100_000), 300_000, 3
    seeds = request.repeats or seeds
    recipes = {
        (SC, 0.0): Recipe("sc"),
        **{(BIP, alpha): Recipe("bip", {"overlap": alpha}) for alpha in OVERLAPS},
        **{(L1, gamma): Recipe("sc", {"feature_l1": gamma}) for gamma in FEATURE_L1S},
    }
    plan = {}
    for count in counts:
        for (method, setting), recipe in recipes.items():
            kind = PruningTrial if method == SC else ControlTrial
            trial = kind(recipe, epochs=draws / count).having(n_components=size)
            plan[count, method, setting] = trials_of(request, trial, count, seeds)

    def load(settings: DataSettings, progress: Progress) -> Dataset:
        dataset = load_samples(request, settings, progress)
        if len(dataset.train) < settings.n_patches:
            raise InputError(
                f"controls needs {counts[-1]:,} training samples, and {dataset.info.name} has "
                f"{len(dataset.train):,}."
            )
        return dataset

    # The largest N comes first, so that data that cannot fill it is refused before any work.
    found = run_plan(request, dict(reversed(plan.items())), load)
    splits = {count: _splits(found, count) for count in counts}
    n_codes = splits[counts[0]][0].plain["matched_codes"]
    return Report(
        settings=found.settings()
        | {
            "M": size,
            "Error": f"of the rounded features, with {n_codes:.0f} codes a patch by OMP",
            "Training": f"{draws:,} draws, whatever N is",
            "Seeds": f"{seeds}, each with its own split and first features",
        },
        verdicts=claims.verdicts(splits),
        exhibits=[
            Plot(
                "curves",
                "Size against test error, as means over the seeds. Each curve ends on the right "
                "at sparse coding.",
                [_chart(count, own) for count, own in splits.items()],
            ),
            *_tables(splits),
        ],
        notes=[
            *found.notes(),
            "Figures are means over the seeds, with the least and the greatest in brackets. "
            "Ratios and choices are made within a seed.",
            "A control's error and extent at BIP's size are interpolated along its own curve, by "
            "PCHIP over the logarithm of the size. Pruned features are not trained again.",
            *protocol.DEPARTURES,
        ],
    )


def _splits(found: Findings, count: int) -> list[Split]:
    """Gather the dictionaries of each seed at one N."""
    splits = []
    for seed, arrays in enumerate(found.paired((count, SC, 0.0))):
        columns = {name: values for name, values in arrays.items() if np.ndim(values)}
        plain, *cut = (
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        )
        curves = {
            method: {each: found.paired((count, method, each))[seed] for each in settings}
            for method, settings in ((BIP, OVERLAPS), (L1, FEATURE_L1S))
        }
        splits.append(Split(plain, curves | {PRUNED: dict(zip(THRESHOLDS, cut, strict=True))}))
    return splits


def _chart(count: int, splits: list[Split]) -> Chart:
    series = []
    for method, colour in _COLOUR_OF.items():
        curves = [[split.plain, *split.curves[method].values()] for split in splits]
        sizes, errors = (
            np.mean([[each[name] for each in curve] for curve in curves], axis=0)
            for name in ("coded_bytes", "matched_error")
        )
        series.append(Series(method, colour, sizes / _SIZE.per, 100 * errors, "joined"))
    n_codes = splits[0].plain["matched_codes"]
    return Chart(
        f"N = {count:,}", _SIZE.axis, f"Error with {n_codes:.0f} codes (%)", series, log_y=True
    )


def _tables(splits: Splits) -> Iterator[Table]:
    rows: list[dict[str, Entry]] = []
    for count, own in splits.items():
        rows.append({"N": count, "Method": SC, **_columns([split.plain for split in own])})
        for method, symbol in _SYMBOLS.items():
            settings = [split.choice(method) for split in own]
            chosen = [split.chosen(method) for split in own]
            listed = ", ".join(f"{each:g}" for each in sorted(set(settings)))
            shares = [split.share(split.chosen(method), "coded_bytes") for split in own]
            rows.append(
                {
                    "N": count,
                    "Method": method,
                    **_columns(chosen),
                    "Size over sparse coding's": range_of(shares),
                    "Chosen": f"{symbol} = {listed}",
                }
            )
    caption = (
        f"The smallest dictionary within {protocol.SAME:.0%} of sparse coding's validation error."
    )
    yield Table("same-error", caption, rows)

    rows = [
        {"N": count, "α": alpha}
        | _columns([split.curves[BIP][alpha] for split in own])
        | {
            f"{what} over that of {control}": range_of(
                [split.against(control, alpha, figure) for split in own]
            )
            for what, figure in (("Error", "matched_error"), ("Extent", "extent"))
            for control in (L1, PRUNED)
        }
        for count, own in splits.items()
        for alpha in (*claims.MILD, *claims.STRONG)
    ]
    yield Table("same-size", "BIP, and each control at the same size.", rows)

    rows = [
        {
            "N": count,
            "Lead on test patches": range_of([split.lead("matched_error") for split in own]),
            "Lead on training patches": range_of([split.lead("training_error") for split in own]),
        }
        for count, own in splits.items()
    ]
    caption = f"Sparse coding's error less that of BIP at α = {claims.MILD[0]}, in points."
    yield Table("lead", caption, rows)

    names = "coded_bytes", "matched_error", "validation_error", "training_error", "extent"
    rows = [
        {
            "n_patches": count,
            "seed": seed,
            "method": method,
            "setting": setting,
            **{name: round(float(figures[name]), 5) for name in names},
        }
        for count, own in splits.items()
        for seed, split in enumerate(own)
        for method, curve in {SC: {0.0: split.plain}, **split.curves}.items()
        for setting, figures in curve.items()
    ]
    yield Table("cells", "Every single dictionary is in this file:", rows, on_page=False)


def _columns(repeats: list[claims.Figures]) -> dict[str, Entry]:
    return {
        QUANTITIES[name].heading: range_of(
            [QUANTITIES[name].scaled(each[name]) for each in repeats], digits
        )
        for name, digits in (("coded_bytes", 0), ("matched_error", 1), ("extent", 1))
    }
