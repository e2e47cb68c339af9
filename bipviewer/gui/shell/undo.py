"""A way back from whatever drops features: a preset, other data, a reset or a removal."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QAction, QKeySequence

from bipviewer.gui.model import session_state
from bipviewer.gui.model.session_state import OpenedSession
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.shell.session_files import SessionFiles
from bipviewer.gui.widgets.basics import tooltip

_MOST_KEPT = 8
_MOST_DATA_BYTES = 2**29


@dataclass(frozen=True)
class _Kept:
    opened: OpenedSession
    path: Path | None
    unsaved: bool


class Undo(QObject):
    """`action` brings back the runs as they were. Those that it replaces join the far end."""

    def __init__(self, workspace: Workspace, files: SessionFiles) -> None:
        super().__init__(files)
        self._workspace, self._files = workspace, files
        self._kept: deque[_Kept] = deque(maxlen=_MOST_KEPT)
        # One command may drop many runs. Only the state before the first is worth keeping.
        self._same_command = QTimer(self, singleShot=True, interval=0)
        self.action = QAction("Bring back the earlier runs", self, enabled=False)
        self.action.setShortcut(QKeySequence.StandardKey.Undo)
        self.action.setToolTip(tooltip("Undo the last preset, change of data, reset or removal."))
        self.action.triggered.connect(self._bring_back)
        workspace.discarding.connect(self._keep)

    def _present(self) -> _Kept | None:
        session = session_state.capture(self._workspace)
        opened = OpenedSession(session, self._workspace.dataset)
        return _Kept(opened, self._files.path, self._files.unsaved) if session.snapshots else None

    def _keep(self) -> None:
        if not self._same_command.isActive() and (present := self._present()):
            self._same_command.start()
            self._kept.append(present)
            while len(self._kept) > 1 and self._other_data_bytes() > _MOST_DATA_BYTES:
                self._kept.popleft()
            self.action.setEnabled(True)

    def _other_data_bytes(self) -> int:
        datasets = {kept.opened.dataset for kept in self._kept} - {self._workspace.dataset}
        return sum(dataset.train.nbytes for dataset in datasets if dataset)

    def _bring_back(self) -> None:
        kept, present = self._kept.pop(), self._present()
        if present and present.unsaved:
            self._kept.appendleft(present)
        self._same_command.start()
        session_state.restore(self._workspace, kept.opened)
        self._files.set_file(kept.path, unsaved=kept.unsaved)
        self.action.setEnabled(bool(self._kept))
