"""The cells that fill trade-off curves in: short runs first, then runs that settle."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from bipviewer.core.errors import InputError, Problem, warn_of
from bipviewer.core.measures import Measures
from bipviewer.core.progress import Progress, ignore_progress
from bipviewer.data.dataset import Dataset
from bipviewer.data.settings import DataSettings
from bipviewer.runs.recipe import Recipe
from bipviewer.runs.snapshot import Snapshot
from bipviewer.runs.sweeps.curves import (
    REPEATS,
    Outcome,
    TradeOff,
    Value,
    plan_curves,
    traceable_knob,
)
from bipviewer.runs.sweeps.jobs import run_tasks
from bipviewer.runs.sweeps.pools import Workers
from bipviewer.runs.sweeps.store import Store
from bipviewer.runs.sweeps.sweep import Cell

# A run has made most of its way by now, at under a tenth of the cost of settling.
COARSE_STEPS = 48


@dataclass(frozen=True, kw_only=True, eq=False)
class TraceCell(Cell):
    """A sweep's cell that keeps what a curve needs: counts at every cut-off, and some features."""

    def outcome(self, dataset: Dataset, progress: Progress = ignore_progress) -> Outcome:
        """Train the cell's run."""
        run = self.start(dataset)
        # A method with a plan of its own, such as boosting, is nowhere near its end halfway.
        steps = self.steps if run.learner.settles_on_plateau() else None
        return Outcome.of(run.train(steps, progress, warn=False))

    def settings(self) -> dict[str, Any]:
        """Return the cell as JSON values, which no cell of a plain sweep has."""
        return super().settings() | {"traced": True}

    def perform(self, dataset: Dataset) -> dict[str, Any]:
        """Return the `outcome` as numbers, text and arrays."""
        outcome = self.outcome(dataset)
        return vars(outcome) | {"measures": msgspec.json.encode(outcome.measures).decode()}


@dataclass(frozen=True)
class Errand:
    """One run that a curve lacks."""

    curve: TradeOff
    value: Value
    repeat: int
    steps: int | None = None  # None: until it settles

    @property
    def key(self) -> object:
        """What decides its outcome."""
        return self.curve.basis, self.value, self.repeat, self.steps

    def recipe(self) -> Recipe:
        """Return the fresh run."""
        basis = self.curve.basis
        own = {} if self.value is None else {basis.knob: self.value}
        return Recipe(basis.method, dict(basis.others) | own, basis.seed_of(self.repeat))

    def cell(self, data: DataSettings) -> TraceCell:
        """Return it as a sweep's cell."""
        recipe = self.recipe()
        knobs = recipe.all_knobs()
        return TraceCell(
            method=recipe.method, knobs=knobs, data=data, seed=recipe.seed, steps=self.steps
        )


def errands(curves: Sequence[TradeOff], coarse_first: bool = False) -> list[Errand]:
    """Return what `curves` lack. The first leads, the others take turns, and seeds go in order."""
    each_curves = ([Errand(curve, *key) for key in curve.lacking()] for curve in curves)
    in_turns = filter(None, itertools.chain(*itertools.zip_longest(*each_curves)))
    refining = sorted(in_turns, key=lambda each: (each.repeat, each.curve is not curves[0]))
    coarse = [
        dataclasses.replace(errand, steps=COARSE_STEPS)
        for errand in refining
        if coarse_first and errand.repeat == 0 and (errand.value, 0) not in errand.curve.outcomes
    ]
    return coarse + refining


def trace(
    runs: Snapshot | Sequence[Snapshot],
    dataset: Dataset | None,
    knob: str = "overlap",
    *,
    values: Sequence[float] = (),
    repeats: int = 1,
    known: Iterable[TradeOff] = (),
    store: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    progress: Progress = ignore_progress,
) -> list[TradeOff]:
    """Return the runs' curves over `knob`, from fresh runs that train until they settle.

    Parameters
    ----------
    dataset : the data that all of `runs` learned from; needed unless every point is `known`
    values : of the knob; by default seven round ones, and the runs' own
    repeats : how many seeds a point stands for, counting up from its run's
    known : earlier curves, such as a session's, whose points are not trained again
    store, jobs : as for `Sweep.run`
    """
    runs = [runs] if isinstance(runs, Snapshot) else runs
    name, repeats = traceable_knob(knob, runs).name, int(REPEATS.check(repeats))
    curves = plan_curves(runs, name, repeats, values, known)
    if errands(curves):
        if dataset is None:
            raise InputError(f"Tracing these curves needs the samples of {runs[0].data.name}.")
        forms = [run.own_input(dataset) for run in runs]
        dataset = forms[0] if runs[0].data.below else dataset
        with Workers(jobs) as workers:
            kept = None if store is None else Store(Path(store))
            curves = _filled_in(curves, dataset, workers, kept, progress)
    for curve in curves:
        _report_trouble(curve)
    return curves


def _filled_in(
    curves: Sequence[TradeOff],
    dataset: Dataset,
    workers: Workers,
    store: Store | None,
    progress: Progress,
) -> list[TradeOff]:
    served: dict[TraceCell, list[Errand]] = {}  # the repeats of two runs may share a seed
    for errand in errands(curves):
        served.setdefault(errand.cell(dataset.info.settings), []).append(errand)
    filled = {curve.basis: curve for curve in curves}
    for result in run_tasks(list(served), lambda *_: dataset, workers, store, progress):
        outcome = _outcome(result.figures, result.failure)
        for errand in served[result.cell]:
            basis = errand.curve.basis
            filled[basis] = filled[basis].having(errand.value, errand.repeat, outcome)
    return list(filled.values())


def _outcome(figures: Mapping[str, Any], failure: str) -> Outcome:
    if failure:
        return Outcome(0, False, None, trouble=failure)
    kept = {each.name: figures[each.name] for each in dataclasses.fields(Outcome)}
    kept["measures"] = msgspec.json.decode(kept["measures"], type=Measures)
    return Outcome(**kept)


def _report_trouble(curve: TradeOff) -> None:
    troubles = {
        value: outcome.trouble
        for (value, repeat), outcome in curve.outcomes.items()
        if outcome.trouble and value in curve.values and repeat < curve.repeats
    }
    method = curve.basis.method
    if not any(map(curve.at, curve.values)):
        raise InputError(f"Every run of the curve of {method} failed. {min(troubles.values())}")
    for value, trouble in troubles.items():
        where = method if value is None else f"{method} at {curve.basis.knob} = {value:g}"
        warn_of([Problem("curve", trouble, "")], where, stacklevel=3)
