"""The moments that an animation shows: a run's training again, or α rising."""

from dataclasses import dataclass, replace

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.measures import measure
from bipviewer.core.progress import Progress, ignore_progress, part_of
from bipviewer.data.dataset import Dataset
from bipviewer.export.kinds import RISING_ALPHA_METHODS
from bipviewer.export.options import ExportOptions
from bipviewer.export.tables.provenance import input_of, joined
from bipviewer.export.tables.summaries import figures_basis, main_figures, title_of
from bipviewer.runs.recipe import Recipe
from bipviewer.runs.run import Run, replay
from bipviewer.runs.sessions.replaying import agreement
from bipviewer.runs.snapshot import Snapshot

# α rises by this factor, in this many steps of training, whatever the number of frames.
_OVERLAP_RANGE = 300
_RISING_STEPS = 720
_STEPS_AT_ZERO = 300


@dataclass(frozen=True, eq=False)
class Frame:
    """Features at one moment, with a title, a remark and how full the bar below them is."""

    components: Array
    title: str
    remark: str
    fraction: float
    basis: str = ""  # the data and the cut-off of the remark's figures


def training_frames(
    snapshot: Snapshot,
    dataset: Dataset,
    count: int,
    progress: Progress = ignore_progress,
    options: ExportOptions | None = None,
) -> list[Frame]:
    """Train the run again, edits included, and keep up to `count` moments from first to last."""
    if snapshot.step == 0:
        raise InputError(f"{snapshot.name} has not taken a step, so there is nothing to animate.")
    wanted, frames = _telling_steps(snapshot.recipe, snapshot.step, count), []
    for run in replay(snapshot, dataset):
        progress(run.step / snapshot.step, f"Training {run.name} again")
        if run.step in wanted:
            title, remark = title_of(run.snapshot(measured=False)), f"step {run.step}"
            frames.append(_frame(run, title, remark, run.step / snapshot.step, options))
    verdict = agreement(snapshot, run.snapshot(measured=False))
    if verdict == "mismatch":
        raise InputError(
            f"The features of {snapshot.name} did not come from its seed, knobs and edits, "
            "so their training cannot be shown."
        )
    if verdict == "other-algorithm":
        return [replace(f, basis=joined("By the revised method", f.basis)) for f in frames]
    return frames


def overlap_frames(
    snapshot: Snapshot,
    dataset: Dataset,
    count: int,
    highest: float,
    progress: Progress = ignore_progress,
    options: ExportOptions | None = None,
) -> list[Frame]:
    """Relax a copy of the run's features at α = 0, then raise α to `highest` while it trains."""
    if snapshot.method not in RISING_ALPHA_METHODS:
        raise InputError(
            f"α can rise on a run of BIP or of sparse coding, and {snapshot.name} is neither."
        )
    # A schedule would lower α again, behind the captions' backs.
    knobs = {**snapshot.knobs, "overlap": 0.0, "schedule": "constant"}
    dataset = input_of(snapshot, dataset)
    run = Run(
        "bip", dataset, knobs, seed=snapshot.recipe.seed, initial_components=snapshot.components
    )
    run.train(_STEPS_AT_ZERO, part_of(progress, 0, 0.25), warn=False)
    frames = [_frame(run, "α = 0", "", 0, options)]
    for index, exact in enumerate(np.geomspace(highest, highest / _OVERLAP_RANGE, count - 1)[::-1]):
        overlap = float(f"{exact:.2g}")
        run.edit({"overlap": overlap})
        for _ in range(-(-_RISING_STEPS // (count - 1))):
            progress(0.25 + 0.75 * index / count, "Raising α")
            run.advance()
        frames.append(_frame(run, f"α = {overlap:g}", "", (index + 1) / (count - 1), options))
    return frames


def _frame(
    run: Run, title: str, remark: str, fraction: float, options: ExportOptions | None
) -> Frame:
    options = options or ExportOptions()
    cutoff = options.cutoff_multiple, options.report_cutoffs
    measures = measure(run.learner, run.dataset.test, coded=False)
    remark = joined(remark, main_figures(measures, *cutoff))
    basis = figures_basis(run.dataset.info, measures, *cutoff)
    return Frame(run.learner.components_.copy(), title, remark, fraction, basis)


def _telling_steps(recipe: Recipe, last: int, count: int) -> set[int]:
    """Choose steps most densely just after the start and after each edit, when most changes."""
    steps = np.arange(last)
    starts = np.array([0, *(edit.step for edit in recipe.edits)])
    since = steps - starts[np.searchsorted(starts, steps, side="right") - 1]
    change = np.cumulative_sum((since + 4.0) ** -0.7, include_initial=True)
    chosen = np.interp(np.linspace(0, change[-1], count), change, np.arange(last + 1))
    return set(np.rint(chosen).astype(int).tolist())
