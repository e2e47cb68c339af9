"""The questions before the window closes on work that it would lose."""

from collections.abc import Callable

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QWidget

from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.shell.session_files import SessionFiles
from bipviewer.gui.shell.undo import Undo
from bipviewer.gui.widgets.prompts import ask


class Quitting(QObject):
    """Asks in turn about files being written, unsaved runs, and displaced runs."""

    def __init__(
        self,
        window: QWidget,
        workspace: Workspace,
        files: SessionFiles,
        undo: Undo,
        close: Callable[[], None],
    ) -> None:
        super().__init__(window)
        self._window, self._tasks, self._files = window, workspace.tasks, files
        self._workspace, self._undo, self._close = workspace, undo, close
        self.asks_about_runs = True
        self._is_waiting = False
        workspace.tasks.progressed.connect(self._go_on_once_written)
        workspace.complained.connect(self._stay)  # the user must see why a file is missing

    @property
    def would_lose_work(self) -> bool:
        """Whether there is anything to ask."""
        has_runs = self.asks_about_runs and (self._files.unsaved or self._undo.displaced)
        return bool(self._tasks.writing() or has_runs)

    def begin(self) -> None:
        """Ask, and close unless the user cancels."""
        self._is_waiting = False
        if writing := self._tasks.writing():
            answers = {"Wait, then quit": self._wait, "Quit now": self._ask_about_runs}
            ask(self._window, f"This has not finished: {writing[0].title}.", answers)
        else:
            self._ask_about_runs()

    def _wait(self) -> None:
        self._is_waiting = True
        self._workspace.notify("bipviewer will close when that has finished.")
        self._go_on_once_written()

    def _stay(self) -> None:
        self._is_waiting = False

    def _go_on_once_written(self) -> None:
        if self._is_waiting and not self._tasks.writing():
            self.begin()

    def _ask_about_runs(self) -> None:
        if self.asks_about_runs:
            self._files.after_saving(self._ask_about_displaced_runs)
        else:
            self._close()

    def _ask_about_displaced_runs(self) -> None:
        if self._undo.displaced:
            answers = {
                "Bring them back": self._undo.bring_back_displaced,
                "Don't save": self._close,
            }
            ask(self._window, "A preset or Undo replaced runs that had unsaved changes.", answers)
        else:
            self._close()
