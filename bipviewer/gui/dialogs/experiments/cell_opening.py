"""From a cell of a sweep to the same run in the workspace."""

import numpy as np
from PySide6.QtWidgets import QWidget

from bipviewer.data.dataset import Dataset
from bipviewer.gui.dialogs.experiments.sweep_form import data_caption
from bipviewer.gui.dialogs.experiments.sweep_record import SweepRecord
from bipviewer.gui.model.tasks import Task
from bipviewer.gui.model.workspace import MAX_RUNS, Workspace
from bipviewer.gui.widgets.banner import Banner
from bipviewer.gui.widgets.prompts import ask
from bipviewer.runs.snapshot import Snapshot
from bipviewer.runs.sweeps.sweep import Cell


class CellOpener:
    """Trains a cell again and adds it. It asks before other data restarts the present runs."""

    def __init__(
        self, workspace: Workspace, dialog: QWidget, news: Banner, problem: Banner
    ) -> None:
        self._workspace, self._dialog, self._news, self._problem = workspace, dialog, news, problem
        self._task: Task | None = None

    def open(self, record: SweepRecord, cell: Cell) -> None:
        """Begin to open `cell`, in place of any that is still on its way."""
        self.cancel()
        self._problem.hide()
        self._news.say("Training it again…", {"Cancel": self.cancel})
        self._task = self._workspace.tasks.start(
            lambda progress: record.train_again(cell, progress),
            lambda trained: self._offer(*trained),
            owner=self._dialog,
            failed=self._fail,
        )

    def cancel(self) -> None:
        """Give up the cell that is on its way."""
        self._news.hide()
        if self._task:
            self._task.cancel()

    def _fail(self, message: str) -> None:
        self._news.hide()
        self._problem.say(message)

    def _offer(self, snapshot: Snapshot, dataset: Dataset) -> None:
        workspace = self._workspace
        if twin := next((e for e, shown in workspace.shown_runs() if _same(shown, snapshot)), None):
            workspace.select(twin)
            self._news.say(f"That run is open already, as “{twin.name}”.")
        elif len(workspace.runs) == MAX_RUNS:
            self._fail(f"The window has room for {MAX_RUNS} runs. Remove one to open another.")
        elif workspace.runs and not self._is_present(dataset):
            self._news.hide()
            question = (
                f"“{snapshot.name}” learned from other data than the window has: "
                f"{data_caption(dataset.info)}, N = {len(dataset.train):,}. "
                "Switching to that data starts the window's runs afresh."
            )
            ask(self._dialog, question, {"Switch and open": lambda: self._add(snapshot, dataset)})
        else:
            self._add(snapshot, dataset)

    def _add(self, snapshot: Snapshot, dataset: Dataset) -> None:
        if not self._is_present(dataset):
            self._workspace.set_dataset(dataset)
        # A run that was cut short would otherwise train on, away from its point.
        if entry := self._workspace.add_snapshot(snapshot, paused=snapshot.status != "settled"):
            self._news.say(f"Opened “{entry.name}” in the window.")

    def _is_present(self, dataset: Dataset) -> bool:
        present = self._workspace.dataset
        return present is not None and present.info.fingerprint == dataset.info.fingerprint


def _same(one: Snapshot, other: Snapshot) -> bool:
    settings = [(run.method, run.knobs, run.data.fingerprint) for run in (one, other)]
    return settings[0] == settings[1] and np.array_equal(one.components, other.components)
