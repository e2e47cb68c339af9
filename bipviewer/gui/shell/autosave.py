"""A copy of unsaved work, offered again after a crash."""

import contextlib
import uuid
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout
from PySide6.QtCore import QObject, QTimer

from bipviewer.gui.model.session_state import PendingSession
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.shell.session_files import SessionFiles
from bipviewer.gui.shell.undo import Kept, Undo
from bipviewer.gui.widgets.banner import Banner
from bipviewer.runs.replacing import Revision
from bipviewer.runs.sessions.session import save_session

_INTERVAL_MILLISECONDS = 20_000


class _Copy:
    """One file, with a lock that tells other windows that its own is still alive."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace = workspace
        self.path = folder / f"autosave-{uuid.uuid4().hex}.npz"
        # The system frees it when this process ends, however it ends.
        self.lock = FileLock(f"{self.path}.lock", blocking=False, thread_local=False)

    def hold(self) -> None:
        with contextlib.suppress(OSError):  # the save reports a folder that cannot be written
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.lock.acquire()

    def write(self, pending: PendingSession) -> None:
        def save() -> None:
            save_session(replace(pending.session(), read_from=Revision.of(self.path)), self.path)

        self.hold()
        self._queue(save)

    def remove(self) -> None:
        if self.lock.is_locked:
            self._queue(lambda: _remove(self.path))

    def _queue(self, work: Callable[[], None]) -> None:
        def report(problem: str) -> None:
            self._workspace.notify(f"Autosave failed. {problem}")

        self._workspace.tasks.start(lambda _: work(), lambda _: None, failed=report, queue=self)


class Autosave(QObject):
    """Keeps a copy of the unsaved runs, and one of each set that was displaced."""

    def __init__(self, workspace: Workspace, files: SessionFiles, undo: Undo, folder: Path) -> None:
        super().__init__(files)
        self._workspace, self._files, self._undo, self._folder = workspace, files, undo, folder
        self._present = _Copy(workspace, folder)
        self._displaced: dict[Kept, _Copy] = {}
        self._dropped: list[_Copy] = []
        self.path = self._present.path
        self._kept = False
        self._timer = QTimer(self, singleShot=True, interval=_INTERVAL_MILLISECONDS)
        self._timer.timeout.connect(self.write)
        workspace.run_updated.connect(self._schedule)
        files.changed.connect(self._schedule)
        undo.changed.connect(self._follow_undo)

    def write(self) -> None:
        """Save now, in the background, if there is unsaved work. If there is none, tidy up."""
        if self._files.unsaved:
            self._present.write(PendingSession(self._workspace))
        else:
            self._present.remove()

    def keep(self) -> None:
        """Leave unsaved work for the next launch, when there is no time to ask the user."""
        self._kept = True
        self.write()

    def write_and_wait(self) -> None:
        """Have unsaved work on disk before returning, as when the user is logging out."""
        self.write()
        for copy in (self._present, *self._displaced.values()):
            self._workspace.tasks.wait_for(copy)

    def offer_recovery(self, banner: Banner) -> None:
        """Offer the newest autosave whose window is gone."""
        orphans = [path for path in self._folder.glob("autosave-*.npz") if not _is_held(path)]
        if not orphans:
            return
        newest = max(orphans, key=lambda path: path.stat().st_mtime)

        def adopt() -> None:
            self._present.hold()
            newest.replace(self.path)
            self.offer_recovery(banner)

        def recover() -> None:
            self._files.after_saving(lambda: self._files.open(str(newest), recovered=adopt))

        more = f" It is the newest of {len(orphans)}." * (len(orphans) > 1)
        banner.say(
            f"bipviewer did not close properly, and kept a copy of the unsaved runs.{more}",
            {"Recover them": recover, "Discard them": lambda: _remove(newest)},
        )

    def close(self) -> None:
        """Remove the copies, after an orderly end."""
        self._timer.stop()
        for copy in (self._present, *self._displaced.values(), *self._dropped):
            if not self._kept:
                _remove(copy.path)
            copy.lock.release(force=True)
            _remove(Path(copy.lock.lock_file))

    def _follow_undo(self) -> None:
        queues = {task.queue for task in self._workspace.tasks.active}
        self._dropped = [copy for copy in self._dropped if copy in queues]  # the rest are gone
        displaced = self._undo.displaced
        for kept in displaced:
            if kept not in self._displaced:
                self._displaced[kept] = _Copy(self._workspace, self._folder)
                self._displaced[kept].write(kept.pending)
        for kept in self._displaced.keys() - displaced:
            self.write()  # they may be the present runs again
            self._dropped.append(self._displaced.pop(kept))
            self._dropped[-1].remove()

    def _schedule(self) -> None:
        if not self._timer.isActive():
            self._timer.start()


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()


def _is_held(autosave: Path) -> bool:
    """Return whether the window of an autosave is still open."""
    lock = Path(f"{autosave}.lock")
    try:
        with FileLock(lock, blocking=False):
            pass
    except Timeout:
        return True
    except OSError:  # a lock that cannot be tried is no sign of life
        return False
    _remove(lock)
    return False
