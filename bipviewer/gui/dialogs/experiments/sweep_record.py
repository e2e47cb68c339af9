"""A sweep and what it has found so far. Nothing here touches Qt, so tasks may call all of it."""

from dataclasses import dataclass, field
from pathlib import Path

from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress
from bipviewer.data.dataset import Dataset
from bipviewer.data.settings import DataSettings
from bipviewer.export.charts.sweep_charts import Line, cell_name, sweep_lines
from bipviewer.runs.snapshot import Snapshot
from bipviewer.runs.sweeps.jobs import Result
from bipviewer.runs.sweeps.pools import Workers
from bipviewer.runs.sweeps.store import Store
from bipviewer.runs.sweeps.sweep import Cell, Sweep, run_cells

_NAMED_FAILURES = 50


@dataclass(eq=False)
class SweepRecord:
    """`run` only ever appends to `results`, so another thread may copy them at any time."""

    sweep: Sweep
    dataset: Dataset  # the workspace's when the sweep began
    cells: list[Cell] = field(default_factory=list)
    results: list[Result[Cell]] = field(default_factory=list)
    _shortfalls: list[str] = field(default_factory=list)
    _fingerprints: dict[DataSettings, str] = field(default_factory=dict)

    def run(self, store: Path, scheduler: str, progress: Progress) -> None:
        """Train the cells that `store` lacks. Every sweep shares it, so lists can change freely."""
        self.cells = self.sweep.cells()
        with Workers(scheduler=scheduler or None) as workers:
            for result in run_cells(self.cells, self._load, workers, Store(store), progress):
                self.results.append(result)

    def findings(self) -> tuple[list[Line], list[str]]:
        """Return the lines to plot, and a sentence for each troubled cell and unmet N."""
        results = self.results.copy()
        failed = [result for result in results if result.failure]
        sentences = [
            f"{cell_name(result.cell, self.cells)} failed. {result.failure}"
            for result in failed[:_NAMED_FAILURES]
        ]
        if unnamed := len(failed) - len(sentences):
            sentences.append(f"{unnamed:,} more failed; the table gives the reasons.")
        ailing = [result for result in results if result.figures.get("health")]
        for result in ailing[:_NAMED_FAILURES]:
            sentences.append(f"{cell_name(result.cell, self.cells)}: {result.figures['health']}")
        if unnamed := len(ailing[_NAMED_FAILURES:]):
            sentences.append(f"{unnamed:,} more are in poor health; the table says why.")
        return sweep_lines(self.cells, results), [*dict.fromkeys(self._shortfalls), *sentences]

    def tally(self) -> str:
        """Return how the cells that have ended came about."""
        failed = sum(bool(result.failure) for result in self.results)
        resumed = sum(result.resumed for result in self.results)
        trained = len(self.results) - resumed - failed
        return f"{trained:,} trained, {resumed:,} resumed, {failed:,} failed."

    def train_again(self, cell: Cell, progress: Progress) -> tuple[Snapshot, Dataset]:
        """Return the run that `cell` measured, and its data."""
        dataset = self._load(cell.data, progress)
        run = cell.train(dataset, progress)
        run.name = cell_name(cell, self.cells)
        return run.snapshot(), dataset

    def _load(self, data: DataSettings, progress: Progress) -> Dataset:
        is_present = data == self.dataset.info.settings
        dataset = self.dataset if is_present else self.sweep.load(data, progress)
        if self.sweep.patches and len(dataset.train) < data.n_patches:
            self._shortfalls.append(
                f"N = {data.n_patches:,} is more than {dataset.info.name} has: "
                f"those cells learn from {len(dataset.train):,} samples."
            )
        fingerprint = dataset.info.fingerprint
        if self._fingerprints.setdefault(data, fingerprint) != fingerprint:
            raise InputError(f"{dataset.info.name} has changed since the sweep. Start it again.")
        return dataset
