"""The runs that an export is about, with the looks that they have on the screen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bipviewer.core import analysis
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.health import evident_problems
from bipviewer.core.measures import measure
from bipviewer.data.dataset import Dataset
from bipviewer.export.plotting.chart import COLOURS
from bipviewer.export.tables.summaries import input_of
from bipviewer.runs.snapshot import Snapshot, misclassified


@dataclass(frozen=True, eq=False)
class Subject:
    """Frozen runs, so an export on another thread shows one moment."""

    runs: Sequence[Snapshot]
    dataset: Dataset | None = None
    colours: Sequence[str] = COLOURS
    selected: int = 0  # for exports of one run. Plots keep to runs on the same input as this one.
    orders: Mapping[int, Array] = field(default_factory=dict)  # of runs that are laid out already
    own_data_only: bool = False  # a run that did not learn from `dataset` then has no data

    @property
    def run(self) -> Snapshot:
        """The selected run."""
        return self.runs[self.selected]

    def data_for(self, run: Snapshot) -> Dataset | None:
        """Return the data set to measure `run` on, if there is one."""
        if self.dataset and self.own_data_only:
            return self.dataset.form_matching(run.data)
        return self.dataset

    def data(self, run: Snapshot | None = None) -> Dataset:
        """Return that of `run` or the selected run, for an export that cannot do without it."""
        run = run or self.run
        if (dataset := self.data_for(run)) is None:
            raise InputError(f"This export needs the samples of {run.data.name}.")
        return dataset

    def measured_runs(self) -> Sequence[Snapshot]:
        """Return the runs, measured anew if the data is there: in training, figures lag.

        The `data` of each is what its figures come from, which need not be what it learned from.
        """
        return [self._measured(run) for run in self.runs]

    def order(self, index: int, by: str) -> Array:
        """Return the features of run number `index` in grid order."""
        run = self.runs[index]
        if index in self.orders:
            return self.orders[index]
        if by == "index":
            return np.arange(len(run.components))
        # A grid has no place to say that its order comes from other data, so that is refused.
        samples = run.own_input(self.data(run)).test if by == "usage" else None
        return analysis.feature_order(run.learner(), by, shape=run.data.shape, X=samples)

    def _measured(self, run: Snapshot) -> Snapshot:
        if (dataset := self.data_for(run)) is None:
            return run
        form, learner = input_of(run, dataset), run.learner()
        measured = replace(run, data=form.info, measures=measure(learner, form.test))
        if form.info.matches(run.data):
            return replace(measured, misclassified=misclassified(learner, form))
        # Other data may number its classes in another way, or have another scale.
        evident = evident_problems(measured.measures) if learner.aims_at_reconstruction() else ()
        return replace(measured, misclassified={}, health=run.health + evident)
