"""Counts the true features that each run has found, for data that was made from known ones."""

from PySide6.QtCore import QObject

from bipviewer.core.analysis.matching import Recovery, recovery
from bipviewer.gui.model.live_analysis import LiveAnalysis, ShownRun
from bipviewer.gui.model.tasks import Work
from bipviewer.gui.model.workspace import Workspace


class RecoveryCounter(QObject):
    """Keeps the `recovery` of the workspace's runs up to date."""

    def __init__(self, workspace: Workspace, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._workspace = workspace
        self.analysis = LiveAnalysis(
            workspace, self, plan=self._plan, show=self._show, failed=workspace.complain, pause=400
        )
        self.analysis.refresh()

    def _plan(self, runs: list[ShownRun]) -> Work | None:
        truths = ((run, run.dataset.info.truth) for run in runs if run.dataset)
        known = [
            (run, truth)
            for run, truth in truths
            # Filters that slide are smaller than the true features.
            if truth is not None and truth.shape[1] == run.snapshot.components.shape[1]
        ]
        if not known:
            return None
        return lambda _: [(run, recovery(run.snapshot.components, truth)) for run, truth in known]

    def _show(self, counted: list[tuple[ShownRun, Recovery]]) -> None:
        for run, found in counted:
            self._workspace.set_recovery(run.entry, found)
