"""The picture to restore, and what the user has marked as missing in it."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from bipviewer.core.arrays import Array
from bipviewer.core.progress import Progress
from bipviewer.gui.model.workspace import Workspace
from bipviewer.gui.views.restoration import work
from bipviewer.gui.views.restoration.controls import Controls
from bipviewer.gui.widgets.prompts import choose_files

_READABLE = f"Pictures ({work.PATTERNS} *.gif *.heic *.avif);;All files (*)"


class Inputs(QObject):
    """Acts on the picture list and the mask buttons. A file that cannot be read changes nothing."""

    changed = Signal()

    def __init__(self, workspace: Workspace, controls: Controls) -> None:
        super().__init__(controls)
        self._workspace, self._controls = workspace, controls
        self.source: work.Source | None = None
        self.strokes: tuple[work.Stroke, ...] = ()
        self.loaded_mask: Array | None = None
        self.mask_file: Path | None = None  # the last one that was opened
        self._photographs: list[Path] = []
        controls.pictures.activated.connect(self._open_chosen)
        controls.open_button.clicked.connect(lambda: self._ask("Open a picture", self.open_picture))
        controls.mask_button.clicked.connect(lambda: self._ask("Open a mask", self.open_mask))
        controls.white.changed.connect(self._take_white)
        controls.undo_button.clicked.connect(self._undo_stroke)
        controls.clear_button.clicked.connect(self._clear_marks)

    def offer_photographs(self) -> None:
        """List the built-in photographs, once, and open the first if no picture was asked for."""
        if not self._photographs:
            from bipviewer.data.catalogue.builtin import (
                photograph_paths,  # loads the picture readers
            )

            self._photographs = photograph_paths()
            for path in self._photographs:
                self._controls.pictures.addItem(path.stem.capitalize(), str(path))
            if not (self.source or self._workspace.tasks.of(self)):
                self.open_picture(self._photographs[0])

    def open_picture(self, path: Path) -> None:
        """Work on the picture at `path`."""
        self._read(lambda _: work.open_source(path), self._take_source, path)

    def open_mask(self, path: Path) -> None:
        """Add the white pixels of the file at `path` to what is missing."""
        if source := self.source:
            self.mask_file = path
            self._read(lambda _: work.open_mask(path, source), self._take_mask, path)

    def add_stroke(self, stroke: work.Stroke) -> None:
        """Add a line of the brush to what is missing."""
        self._mark((*self.strokes, stroke), self.loaded_mask)

    def _undo_stroke(self) -> None:
        self._mark(self.strokes[:-1], self.loaded_mask)

    def _take_mask(self, mask: Array) -> None:
        self._mark(self.strokes, mask)

    def _clear_marks(self) -> None:
        self._mark((), None)

    def _mark(self, strokes: tuple[work.Stroke, ...], loaded_mask: Array | None) -> None:
        self.strokes, self.loaded_mask = strokes, loaded_mask
        self._controls.undo_button.setEnabled(bool(strokes))
        self._controls.clear_button.setEnabled(bool(strokes) or loaded_mask is not None)
        self.changed.emit()

    def _open_chosen(self) -> None:
        self.open_picture(Path(self._controls.pictures.currentData()))

    def _take_source(self, source: work.Source) -> None:
        self.source = source
        self._name_source()
        self._controls.white.set_value(source.white)
        self._controls.set_damage(source.path in self._photographs)
        self._clear_marks()

    def _take_white(self) -> None:
        if self.source:
            self.source = dataclasses.replace(self.source, white=float(self._controls.white.value))
            self.changed.emit()

    def _name_source(self) -> None:
        if self.source:
            pictures, path = self._controls.pictures, self.source.path
            if pictures.findData(str(path)) < 0:
                pictures.addItem(path.name, str(path))
            pictures.setCurrentIndex(pictures.findData(str(path)))

    def _read(
        self, job: Callable[[Progress], Any], done: Callable[[Any], None], path: Path
    ) -> None:
        self._workspace.tasks.cancel(self)
        self._workspace.tasks.start(
            job, done, owner=self, title=f"Reading {path.name}", failed=self._refuse_file
        )

    def _refuse_file(self, message: str) -> None:
        self._name_source()
        self._workspace.complain(message)

    def _ask(self, title: str, chosen: Callable[[Path], None]) -> None:
        dialog = choose_files(
            self._controls, title, lambda names: chosen(Path(names[0])), _READABLE
        )
        dialog.setFileMode(dialog.FileMode.ExistingFile)
