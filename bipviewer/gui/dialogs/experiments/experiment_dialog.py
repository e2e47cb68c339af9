"""The dialog that reruns one of the papers' experiments, or all of them."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QSize, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from bipviewer.core.errors import InputError
from bipviewer.core.progress import Progress
from bipviewer.experiments.registry import EXPERIMENTS
from bipviewer.gui.dialogs.experiments.experiment_form import ExperimentForm
from bipviewer.gui.dialogs.experiments.job_bar import JobBar
from bipviewer.gui.dialogs.experiments.verdict_list import VerdictList
from bipviewer.gui.model.preferences import Preferences
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import card, column, label

if TYPE_CHECKING:
    from bipviewer.experiments.reproduction import Reproduction


class ExperimentDialog(QDialog):
    """Not modal. `name` is a key of `EXPERIMENTS`, or "all". Closing it cancels the work."""

    def __init__(
        self,
        workspace: Workspace,
        preferences: Preferences,
        name: str,
        parent: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        title, summary, suitable = _described(name)
        self.setWindowTitle(title)
        self._name = name
        self._page: Path | None = None
        self.form = ExperimentForm(workspace, preferences, suitable)
        self.verdicts = VerdictList()
        self.page_button = QPushButton("Open the page", autoDefault=False)
        self.page_button.setEnabled(False)
        self.job = JobBar(workspace.tasks, self, self.page_button)
        about = column(label(title, "title"), label(summary, "muted", wrap=True), spacing=2)
        top = card(column(about, self.form, margin=12, spacing=12))
        results = card(column(self.verdicts, margin=6))
        layout = column(top, results, self.job.problem, self.job, margin=10, spacing=8)
        layout.setStretchFactor(results, 1)
        self.setLayout(layout)
        self.resize(QSize(900, 680).boundedTo(self.screen().availableSize()))
        self.job.start_button.clicked.connect(self._start)
        self.job.running_changed.connect(self.form.setDisabled)
        self.page_button.clicked.connect(self._open_page)

    def _start(self) -> None:
        try:
            name, arguments = self._name, self.form.arguments()
        except InputError as error:
            self.job.problem.say(str(error))
            return

        def work(progress: Progress) -> "Reproduction":
            from bipviewer.experiments.reproduction import reproduce  # brings matplotlib

            return reproduce(name, **arguments, progress=progress)

        self.verdicts.clear()
        self.page_button.setEnabled(False)
        self.job.start(work, lambda done: self._show(done, arguments["quick"]), self.windowTitle())

    def _show(self, done: "Reproduction", quick: bool) -> None:
        remarks = list(done.skipped)
        if quick:
            remarks.insert(0, "A reduced run, which is no test of the claims.")
        if not done.verdicts:
            remarks.append("This experiment judges no claim.")
        self.verdicts.show_verdicts(done.verdicts, remarks)
        self.verdicts.add_figures(done.pictures)
        self._page = done.page
        self.page_button.setEnabled(True)
        self.job.status.set_text(f"Wrote {done.page}")

    def _open_page(self) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._page))):
            self.job.problem.say(f"No browser would open {self._page}. Open it by hand.")


def _described(name: str) -> tuple[str, str, str]:
    """Return the title, what is done, and what data will do."""
    writes = "Writes figures, tables and a page with the published numbers beside ours."
    if name == "all":
        summary = "Every experiment in turn. One that cannot use your data is skipped, and named."
        return "All experiments", f"{summary} {writes}", "a file or a folder"
    experiment = EXPERIMENTS[name]
    summary = f"{experiment.summary} From {experiment.paper}."
    return experiment.title, f"{summary} {writes}", experiment.data
