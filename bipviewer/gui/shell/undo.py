"""A way back from whatever drops features: a preset, other data, a reset or a removal."""

from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QAction, QKeySequence

from bipviewer.gui.model import session_state
from bipviewer.gui.model.session_state import OpenedSession
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.shell.session_files import SessionFiles
from bipviewer.gui.widgets.basics import tooltip
from bipviewer.runs.sessions.session import Session

_MOST_KEPT = 8
_MOST_DATA_BYTES = 2**29


@dataclass(frozen=True, eq=False)
class _Kept:
    opened: OpenedSession
    path: Path | None
    unsaved: bool
    is_displaced: bool = False  # by a preset, with no question asked


class Undo(QObject):
    """`action` brings back the runs as they were. Those that it replaces join the far end."""

    changed = Signal()  # see `displaced`

    def __init__(self, workspace: Workspace, files: SessionFiles) -> None:
        super().__init__(files)
        self._workspace, self._files = workspace, files
        self._kept: deque[_Kept] = deque()
        # One command may drop many runs. Only the state before the first is worth keeping.
        self._same_command = QTimer(self, singleShot=True, interval=0)
        self.action = QAction("Bring back the earlier runs", self, enabled=False)
        self.action.setShortcut(QKeySequence.StandardKey.Undo)
        self.action.setToolTip(tooltip("Undo the last preset, change of data, reset or removal."))
        self.action.triggered.connect(lambda: self._bring_back(self._kept[-1]))
        workspace.discarding.connect(self._keep)

    @property
    def displaced(self) -> Session | None:
        """The newest unsaved runs that a preset has taken the place of."""
        return kept.opened.session if (kept := self._newest_displaced()) else None

    def note_preset(self) -> None:
        """Keep the runs that a preset is about to replace."""
        self._keep()
        if self._kept and self._files.unsaved:
            self._kept[-1] = replace(self._kept[-1], is_displaced=True)
            self.changed.emit()

    def bring_back_displaced(self) -> None:
        """Show the `displaced` runs again."""
        if kept := self._newest_displaced():
            self._bring_back(kept)

    def _newest_displaced(self) -> _Kept | None:
        return next((kept for kept in reversed(self._kept) if kept.is_displaced), None)

    def _present(self) -> _Kept | None:
        session = session_state.capture(self._workspace)
        opened = OpenedSession(session, self._workspace.dataset)
        return _Kept(opened, self._files.path, self._files.unsaved) if session.snapshots else None

    def _keep(self) -> None:
        if not self._same_command.isActive() and (present := self._present()):
            self._same_command.start()
            self._kept.append(present)
            while len(self._kept) > _MOST_KEPT or self._other_data_bytes() > _MOST_DATA_BYTES:
                precious = self._kept[-1], self._newest_displaced()
                if not (spare := [kept for kept in self._kept if kept not in precious]):
                    break
                self._kept.remove(spare[0])
            self.action.setEnabled(True)

    def _other_data_bytes(self) -> int:
        datasets = {kept.opened.dataset for kept in self._kept} - {self._workspace.dataset}
        return sum(dataset.train.nbytes for dataset in datasets if dataset)

    def _bring_back(self, kept: _Kept) -> None:
        self._kept.remove(kept)
        if (present := self._present()) and present.unsaved:
            self._kept.appendleft(replace(present, is_displaced=kept.is_displaced))
        self._same_command.start()
        session_state.restore(self._workspace, kept.opened)
        self._files.set_file(kept.path, unsaved=kept.unsaved)
        self.action.setEnabled(bool(self._kept))
        self.changed.emit()
