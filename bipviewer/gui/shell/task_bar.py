"""The status bar: confirmations on the left, long work with its progress on the right."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QStatusBar, QToolButton

from bipviewer.gui.model.tasks import Task
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.widgets.basics import LiveText, ProgressBar, holder, icon_button, row
from bipviewer.gui.widgets.icons import icon


class TaskBar(QStatusBar):
    """Shows the newest task that has a title, and `undo` while it is enabled."""

    def __init__(self, workspace: Workspace, undo: QAction) -> None:
        super().__init__(sizeGripEnabled=False)
        self._tasks = workspace.tasks
        self.activity = LiveText("muted", Qt.AlignmentFlag.AlignRight)
        self.activity.setFixedWidth(420)
        self._bar = ProgressBar(160)
        self.cancel_button = icon_button(icon("close"), "Cancel", self._cancel)
        self._progress = holder(row(self.activity, self._bar, self.cancel_button))
        self.addPermanentWidget(self._progress)
        self.undo_button = QToolButton()
        self.undo_button.setProperty("role", "link")
        self.undo_button.setDefaultAction(undo)
        self.addPermanentWidget(self.undo_button)
        undo.enabledChanged.connect(self.undo_button.setVisible)
        self.setFixedHeight(self.sizeHint().height())
        self._progress.hide()
        self.undo_button.hide()
        self._tasks.progressed.connect(self._follow)
        workspace.notified.connect(self._confirm)

    def _confirm(self, message: str) -> None:
        self.showMessage(message, 12_000)

    def _current(self) -> Task | None:
        titled = [task for task in self._tasks.active if task.title and not task.cancelled]
        return titled[-1] if titled else None

    def _follow(self) -> None:
        task = self._current()
        self._progress.setVisible(task is not None)
        if task:
            self.activity.set_text(task.activity)
            self._bar.set_fraction(task.fraction)

    def _cancel(self) -> None:
        if task := self._current():
            task.cancel()
