"""The Experiments menu. Its dialogs are imported and built when they are first asked for."""

from pathlib import Path

from PySide6.QtWidgets import QDialog, QMenu, QWidget

from bipviewer.experiments.registry import EXPERIMENTS
from bipviewer.gui.model.preferences import Preferences
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import menu_text


class ExperimentsMenu(QMenu):
    """`folder` keeps finished cells and what was last typed."""

    def __init__(self, workspace: Workspace, parent: QWidget | None, folder: Path) -> None:
        super().__init__("E&xperiments", parent)
        self._workspace, self._folder = workspace, folder
        self.dialogs: dict[str, QDialog] = {}
        self._add("sweep", "&Sweep…")
        paper = ""
        for name, experiment in EXPERIMENTS.items():
            if experiment.paper != paper:
                paper = experiment.paper
                self.addSeparator()
                self.addAction(menu_text(paper)).setEnabled(False)  # a heading
            self._add(name, f"{menu_text(experiment.title)}…")
        self.addSeparator()
        self._add("all", "&All…")

    def show_dialog(self, name: str) -> None:
        """Bring up "sweep", "all" or an experiment, with any results that it had."""
        if name not in self.dialogs:
            self.dialogs[name] = self._build(name)
        self.dialogs[name].show()
        self.dialogs[name].raise_()
        self.dialogs[name].activateWindow()

    def _add(self, name: str, text: str) -> None:
        self.addAction(text).triggered.connect(lambda: self.show_dialog(name))

    def _build(self, name: str) -> QDialog:
        from bipviewer.gui.dialogs.experiments.experiment_dialog import ExperimentDialog
        from bipviewer.gui.dialogs.experiments.sweep_dialog import SweepDialog

        preferences = Preferences(self._folder)
        if name == "sweep":
            return SweepDialog(self._workspace, preferences, self.parentWidget())
        return ExperimentDialog(self._workspace, preferences, name, self.parentWidget())
