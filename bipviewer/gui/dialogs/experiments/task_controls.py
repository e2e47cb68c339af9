"""Start, Cancel and the progress of a dialog's one long task."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QPushButton, QWidget

from bipviewer.gui.model.tasks import Task, Tasks, Work
from bipviewer.gui.widgets.banner import Banner
from bipviewer.gui.widgets.basics import LiveText, ProgressBar, column, dialog_button, row

SCHEDULER_HELP = "The address of a Dask scheduler, such as tcp://host:8786, to run on its cluster."


class TaskControls(QWidget):
    """The task ends when `dialog` closes. Put `problem`, which shows its failure, in a layout."""

    running_changed = Signal(bool)  # False only once the task's thread has ended

    def __init__(self, tasks: Tasks, dialog: QDialog, *buttons: QPushButton) -> None:
        super().__init__()
        self._tasks = tasks
        self._task: Task | None = None
        self.problem = Banner("problem")
        self.status = LiveText("muted")
        self.status.set_text("Not started.")
        self.progress = ProgressBar()
        self.start_button = QPushButton("Start", default=True)
        self.cancel_button = dialog_button("Cancel", self.cancel)
        self.cancel_button.setEnabled(False)
        layout = row(self.start_button, self.cancel_button)
        layout.addSpacing(8)
        layout.addLayout(column(self.status, self.progress, spacing=3), 1)
        layout.addSpacing(8)
        for button in buttons:
            layout.addWidget(button)
        self.setLayout(layout)
        tasks.progressed.connect(self._show_progress)
        dialog.finished.connect(self.cancel)

    @property
    def running(self) -> bool:
        """Whether a task is under way, or still winding down."""
        return self._task is not None

    def start(self, work: Work, done: Callable[[Any], object], title: str) -> None:
        """Run `work(progress)` in the background, then `done(result)`."""

        def succeed(result: Any) -> None:
            self.progress.set_fraction(1)
            self.status.set_text("Finished.")
            done(result)

        self.problem.hide()
        self._set_task(
            self._tasks.start(work, succeed, owner=self, title=title, failed=self._fail, queue=self)
        )
        self._show_progress()

    def cancel(self) -> None:
        """Ask the task to stop."""
        if self._task:
            self._task.cancel()

    def _fail(self, message: str) -> None:
        self.status.set_text("Stopped.")
        self.problem.say(message)

    def _set_task(self, task: Task | None) -> None:
        self._task = task
        self.start_button.setEnabled(not self.running)
        self.cancel_button.setEnabled(self.running)
        self.running_changed.emit(self.running)

    def _show_progress(self) -> None:
        task = self._task
        if task is None:
            return
        if task in self._tasks.active:
            self.status.set_text("Cancelling…" if task.cancelled else task.activity)
            self.progress.set_fraction(task.fraction)
            return
        if task.cancelled:
            self.status.set_text("Cancelled. What has finished is kept for the next start.")
        self._set_task(None)
