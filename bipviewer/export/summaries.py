"""Runs in words and rows: captions, the table of runs, and the top words of features."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.knobs import KnobValue
from bipviewer.core.measures import Measures
from bipviewer.export.tables import Row
from bipviewer.runs.snapshot import Snapshot, caption


def titled(name: str, method: str, knobs: Mapping[str, KnobValue]) -> str:
    """Return a run's name with the knobs that set it apart."""
    settings = caption(method, knobs)
    return name if settings in name.split(" · ") or not settings else f"{name} · {settings}"


def told_apart(runs: Sequence[Snapshot]) -> list[Snapshot]:
    """Return the runs. Namesakes get their knobs and, if that is not enough, their number."""

    def renamed(runs: Sequence[Snapshot], rename: Callable[[Snapshot, int], str]) -> list[Snapshot]:
        counts = Counter(run.name for run in runs)
        return [
            replace(run, name=rename(run, number)) if counts[run.name] > 1 else run
            for number, run in enumerate(runs, start=1)
        ]

    with_knobs = renamed(runs, lambda run, _: titled(run.name, run.method, run.knobs))
    return renamed(with_knobs, lambda run, number: f"{run.name} · run {number}")


def main_figures(measures: Measures | None) -> str:
    """Return the error and the feature bits in a few words."""
    if measures is None:
        return ""
    return f"error {measures.relative_error:.1%} · {measures.feature_bits / 1000:,.0f} kbit"


def run_row(snapshot: Snapshot) -> Row:
    """Return a run's figures on the test samples, its data and its knobs."""
    figures = snapshot.figures()
    # M among the figures is the number of features that there are, whatever the knob asks for.
    knobs = {name: v for name, v in snapshot.knobs.items() if name not in (*figures, "max_steps")}
    return {
        "name": snapshot.name,
        **figures,
        "status": snapshot.status,
        "data": snapshot.data.name,
        "preprocessing": snapshot.data.preprocessing,
        "seed": snapshot.recipe.seed,
        "edits": len(snapshot.recipe.edits),
        **knobs,
    }


def word_rows(snapshot: Snapshot, order: Array, count: int) -> Iterator[Row]:
    """Yield the `count` words of largest magnitude in each feature, without those of weight 0."""
    if not snapshot.data.vocabulary:
        raise InputError(f"The features of {snapshot.name} are pictures, so they have no words.")
    for feature in order:
        weights = snapshot.components[feature]
        heaviest = np.argsort(-np.abs(weights), kind="stable")[:count]
        for rank, column in enumerate(heaviest[weights[heaviest] != 0], start=1):
            yield {
                "run": snapshot.name,
                "feature": feature,
                "rank": rank,
                "word": snapshot.data.vocabulary[column],
                "weight": weights[column],
            }
