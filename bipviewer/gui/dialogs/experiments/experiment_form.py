"""What an experiment runs on, how thoroughly, and where it writes."""

import dataclasses
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QStandardPaths
from PySide6.QtWidgets import (
    QButtonGroup,
    QFormLayout,
    QLineEdit,
    QPushButton,
    QRadioButton,
    QWidget,
)

from bipviewer.core.errors import InputError
from bipviewer.data.paths import BUILT_IN
from bipviewer.data.settings import DataSettings
from bipviewer.gui.dialogs.experiments.job_bar import SCHEDULER_HELP
from bipviewer.gui.model.preferences import Preferences
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import STRETCH, ElidedLabel, row, tooltip
from bipviewer.gui.widgets.prompts import choose_files, choose_folder


class ExperimentForm(QWidget):
    """`suitable` says what the experiment can take in place of its built-in data."""

    def __init__(self, workspace: Workspace, preferences: Preferences, suitable: str) -> None:
        super().__init__()
        self._workspace, self._preferences = workspace, preferences
        self.built_in, self.present, self.chosen = self._choices(
            "Built-in", "The window's", "Other"
        )
        self.quick, self.full = self._choices("Quick: reduced, no test of the claims", "Full")
        self._present_path = ElidedLabel(role="muted")
        self.path = QLineEdit(placeholderText=suitable)
        self.path.setAccessibleName("Other data")
        self.path.textChanged.connect(lambda: self.chosen.setChecked(True))
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        folder = preferences.value("experiments/out", str(Path(documents) / "bipviewer-results"))
        self.out = QLineEdit(str(folder))
        self.out.setAccessibleName("Output folder")
        self.out.setToolTip(tooltip("A rerun resumes from here, and replaces its earlier page."))
        self.scheduler = QLineEdit(placeholderText="none: all cores here")
        self.scheduler.setAccessibleName("Scheduler")
        self.scheduler.setToolTip(tooltip(SCHEDULER_HELP))
        self._lay_out()
        workspace.dataset_changed.connect(self._show_present)
        self._show_present()

    def arguments(self) -> dict[str, Any]:
        """Return the keywords for `reproduce`, or raise `InputError`. Remembers the folder."""
        arguments: dict[str, Any] = {
            "out": _typed_path(self.out, "Choose a folder for the results."),
            "quick": self.quick.isChecked(),
            "scheduler": self.scheduler.text().strip() or None,
        }
        if self.chosen.isChecked():
            arguments["data"] = _typed_path(self.path, "Choose a file or a folder as the data.")
        elif self.present.isChecked() and (dataset := self._workspace.dataset):
            # Prepared as in the window, but cut to the size that the protocols assume.
            settings = dataclasses.replace(
                dataset.info.settings, patch_size=DataSettings.patch_size
            )
            arguments |= {"data": dataset.info.sources[0], "settings": settings}
        self._preferences.setValue("experiments/out", str(arguments["out"]))
        self._preferences.sync()
        return arguments

    def _choices(self, *texts: str) -> list[QRadioButton]:
        group, buttons = QButtonGroup(self), [QRadioButton(text) for text in texts]
        for button in buttons:
            group.addButton(button)
        buttons[0].setChecked(True)
        return buttons

    def _lay_out(self) -> None:
        def choose_file() -> None:
            choose_files(self, "Data", lambda paths: self.path.setText(paths[0]))

        file = _button("File…", choose_file)
        folder = _button("Folder…", lambda: choose_folder(self, "Data", self.path.setText))
        out = _button("Folder…", lambda: choose_folder(self, "Results", self.out.setText))
        present = row(self.present, self._present_path)
        present.setStretchFactor(self._present_path, 1)
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Data", self.built_in)
        form.addRow("", present)
        form.addRow("", row(self.chosen, self.path, file, folder))
        form.addRow("Size", row(self.quick, self.full, STRETCH, spacing=16))
        form.addRow("Write to", row(self.out, out))
        form.addRow("Scheduler", self.scheduler)

    def _show_present(self) -> None:
        sources = self._workspace.dataset.info.sources if self._workspace.dataset else ()
        usable = len(sources) == 1 and sources[0] not in BUILT_IN
        self._present_path.setText(sources[0] if usable else "if it is one file or folder of yours")
        self.present.setEnabled(usable)
        if self.present.isChecked() and not usable:
            self.built_in.setChecked(True)


def _typed_path(field: QLineEdit, if_empty: str) -> Path:
    if not (text := field.text().strip()):
        raise InputError(if_empty)
    # Unlike `Path.expanduser`, this leaves the name of an unknown user as it is.
    return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111


def _button(text: str, clicked: Callable[[], object]) -> QPushButton:
    button = QPushButton(text, autoDefault=False)
    button.clicked.connect(lambda: clicked())
    return button
