"""The runs that an export is about, with the looks that they have on the screen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bipviewer.core import analysis
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.measures import measure
from bipviewer.data.dataset import Dataset
from bipviewer.export.chart import COLOURS
from bipviewer.export.population import input_of
from bipviewer.runs.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Subject:
    """Frozen runs, so an export on another thread shows one moment."""

    runs: Sequence[Snapshot]
    dataset: Dataset | None = None
    colours: Sequence[str] = COLOURS
    selected: int = 0  # for exports of one run. Plots keep to runs on the same input as this one.
    orders: Mapping[int, Array] = field(default_factory=dict)  # of runs that are laid out already

    @property
    def run(self) -> Snapshot:
        """The selected run."""
        return self.runs[self.selected]

    def data(self) -> Dataset:
        """Return the data set, for an export that cannot do without it."""
        if self.dataset is None:
            raise InputError(f"This export needs the samples of {self.run.data.name}.")
        return self.dataset

    def measured_runs(self) -> Sequence[Snapshot]:
        """Return the runs, measured anew if the data is there: in training, figures lag."""
        if self.dataset is None:
            return self.runs
        return [replace(run, measures=measure(run.learner(), self._test(run))) for run in self.runs]

    def order(self, index: int, by: str) -> Array:
        """Return the features of run number `index` in grid order."""
        run = self.runs[index]
        if index in self.orders:
            return self.orders[index]
        if by == "index":
            return np.arange(len(run.components))
        samples = self._test(run) if by == "usage" else None
        return analysis.feature_order(run.learner(), by, shape=run.data.shape, X=samples)

    def _test(self, run: Snapshot) -> Array:
        return input_of(run, self.data()).test
