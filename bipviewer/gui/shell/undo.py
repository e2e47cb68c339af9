"""A way back from whatever drops features: a preset, other data, a reset or a removal."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QAction, QKeySequence

from bipviewer.data.dataset import Dataset
from bipviewer.gui.model import session_state
from bipviewer.gui.model.session_state import OpenedSession, PendingSession
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.shell.session_files import SessionFiles
from bipviewer.gui.widgets.basics import tooltip

_MOST_KEPT = 8
_MOST_DATA_BYTES = 2**29


@dataclass(eq=False)
class Kept:
    """The runs as they were, with their data and their file."""

    pending: PendingSession
    dataset: Dataset | None
    path: Path | None
    unsaved: bool
    saves: int  # so far; after another one, the file may hold something else
    is_displaced: bool = False  # it was unsaved, and other runs took its place with no question


class Undo(QObject):
    """`action` brings back the runs as they were. Those that it replaces join the far end."""

    changed = Signal()  # see `displaced`

    def __init__(self, workspace: Workspace, files: SessionFiles) -> None:
        super().__init__(files)
        self._workspace, self._files = workspace, files
        self._kept: deque[Kept] = deque()
        # One command may drop many runs. Only the state before the first is worth keeping.
        self._same_command = QTimer(self, singleShot=True, interval=0)
        self._has_worked_since = False
        self.action = QAction("Bring back the earlier runs", self, enabled=False)
        self.action.setShortcut(QKeySequence.StandardKey.Undo)
        self.action.setToolTip(tooltip("Undo the last preset, change of data, reset or removal."))
        self.action.triggered.connect(lambda: self._bring_back(self._kept[-1]))
        workspace.discarding.connect(self._keep)
        workspace.modified.connect(self._note_work)

    @property
    def displaced(self) -> list[Kept]:
        """The unsaved runs that a preset, or this action, has taken the place of."""
        return [kept for kept in self._kept if kept.is_displaced]

    def note_preset(self) -> None:
        """Keep the runs that a preset is about to replace."""
        self._keep()
        if self._kept and self._files.unsaved:
            self._kept[-1].is_displaced = True
            self.changed.emit()

    def bring_back_displaced(self) -> None:
        """Show the newest of the `displaced` runs again."""
        for kept in self.displaced[-1:]:
            self._bring_back(kept)

    def _present(self) -> Kept | None:
        workspace, files = self._workspace, self._files
        if not workspace.runs:
            return None
        return Kept(
            PendingSession(workspace), workspace.dataset, files.path, files.unsaved, files.saves
        )

    def _keep(self) -> None:
        if self._same_command.isActive() or not (present := self._present()):
            return
        self._begin_command()
        self._kept.append(present)
        while len(self._kept) > _MOST_KEPT or self._other_data_bytes() > _MOST_DATA_BYTES:
            if len(self._kept) == 1:
                break
            self._kept.remove(min(list(self._kept)[:-1], key=lambda kept: kept.is_displaced))
        self.action.setEnabled(True)

    def _begin_command(self) -> None:
        self._same_command.start()
        self._has_worked_since = False

    def _note_work(self) -> None:
        self._has_worked_since |= not self._same_command.isActive()

    def _other_data_bytes(self) -> int:
        datasets = {kept.dataset for kept in self._kept} - {self._workspace.dataset}
        return sum(dataset.nbytes for dataset in datasets if dataset)

    def _bring_back(self, kept: Kept) -> None:
        self._kept.remove(kept)
        session = kept.pending.session()
        if session.snapshots:
            present = self._present()
            if present and present.unsaved:
                present.is_displaced = kept.is_displaced or self._has_worked_since
                self._kept.appendleft(present)
            self._begin_command()
            session_state.restore(self._workspace, OpenedSession(session, kept.dataset))
            self._files.set_file(kept.path, kept.unsaved or kept.saves != self._files.saves)
            self._has_worked_since = kept.unsaved
        self.action.setEnabled(bool(self._kept))
        self.changed.emit()
