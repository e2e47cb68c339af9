"""A copy of unsaved work, offered again after a crash."""

import contextlib
import uuid
from pathlib import Path

from PySide6.QtCore import QLockFile, QObject, QTimer

from bipviewer.gui.model import session_state
from bipviewer.gui.model.tasks import LatestTask
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.shell.session_files import SessionFiles
from bipviewer.gui.widgets.banner import Banner
from bipviewer.runs.sessions.session import save_session

_INTERVAL_MILLISECONDS = 20_000


class Autosave(QObject):
    """Each window has a file of its own, and a lock that tells others that it is still alive."""

    def __init__(self, workspace: Workspace, files: SessionFiles, folder: Path) -> None:
        super().__init__(files)
        self._workspace, self._files, self._folder = workspace, files, folder
        self.path = folder / f"autosave-{uuid.uuid4().hex}.npz"
        self._lock = _lock_for(self.path)
        self._kept = False
        self._writer = LatestTask(workspace.tasks, self, self._report)
        self._timer = QTimer(self, singleShot=True, interval=_INTERVAL_MILLISECONDS)
        self._timer.timeout.connect(self.write)
        workspace.run_updated.connect(self._schedule)
        files.changed.connect(self._schedule)

    def write(self) -> None:
        """Save now, in the background, if there is unsaved work. If there is none, tidy up."""
        if not self._files.unsaved:
            self._remove(self.path)
            return
        with contextlib.suppress(OSError):  # the save reports it
            self._folder.mkdir(parents=True, exist_ok=True)
        self._lock.tryLock(0)
        session, path = session_state.capture(self._workspace), self.path
        self._writer.submit(lambda _: save_session(session, path), lambda _: None)

    def keep(self) -> None:
        """Leave unsaved work for the next launch, when there is no time to ask the user."""
        self._kept = self._files.unsaved
        self.write()

    def offer_recovery(self, banner: Banner) -> None:
        """Offer the newest autosave whose window is gone."""
        orphans = [
            path for path in self._folder.glob("autosave-*.npz") if _lock_for(path).tryLock(0)
        ]
        if not orphans:
            return
        newest = max(orphans, key=lambda path: path.stat().st_mtime)

        def adopt() -> None:
            self._lock.tryLock(0)
            newest.replace(self.path)

        def recover() -> None:
            self._files.after_saving(lambda: self._files.open(str(newest), recovered=adopt))

        banner.say(
            "bipviewer did not close properly last time, and kept a copy of the unsaved runs.",
            {"Recover them": recover, "Discard them": lambda: self._remove(newest)},
        )

    def close(self) -> None:
        """Remove the copy, after an orderly end."""
        self._timer.stop()
        if not self._kept:
            self._remove(self.path)
        self._lock.unlock()

    def _schedule(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def _report(self, problem: str) -> None:
        self._workspace.notify(f"Autosave failed. {problem}")

    def _remove(self, path: Path) -> None:
        with contextlib.suppress(OSError):
            path.unlink()


def _lock_for(path: Path) -> QLockFile:
    lock = QLockFile(f"{path}.lock")
    lock.setStaleLockTime(0)  # stale only when its process has ended, however old it is
    return lock
