"""Buttons for the built-in sets, for files and for a folder."""

import functools
from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPushButton, QWidget

from bipviewer.data.paths import ARRAY_SUFFIXES, BUILT_IN, PICTURE_SUFFIXES
from bipviewer.gui.widgets.basics import ElidedLabel, row
from bipviewer.gui.widgets.prompts import choose_files, choose_folder

_PATTERNS = " ".join(f"*{suffix}" for suffix in PICTURE_SUFFIXES + ARRAY_SUFFIXES)
_FILTERS = f"Pictures and arrays ({_PATTERNS} *idx*);;All files (*)"


class SourceChooser(QWidget):
    """Emits `chosen(sources)`, a list of paths or of one built-in name."""

    chosen = Signal(list)

    def __init__(self) -> None:
        super().__init__()
        self.buttons = {
            name: QPushButton(title, autoDefault=False) for name, title in BUILT_IN.items()
        }
        for name, button in self.buttons.items():
            button.setCheckable(True)
            button.clicked.connect(functools.partial(self._choose, name))
        self.files_button = QPushButton("Files…", autoDefault=False)
        self.files_button.clicked.connect(self._browse_files)
        self.folder_button = QPushButton("Folder…", autoDefault=False)
        self.folder_button.clicked.connect(self._browse_folder)
        self._paths = ElidedLabel(role="muted")
        layout = row(*self.buttons.values(), self.files_button, self.folder_button)
        layout.insertSpacing(len(self.buttons), 14)
        layout.addSpacing(6)
        layout.addWidget(self._paths, 1)
        self.setLayout(layout)

    def show_sources(self, sources: Sequence[str]) -> None:
        """Mark the built-in set in use, or name the paths."""
        for name, button in self.buttons.items():
            button.setChecked(name in sources)
        paths = [source for source in sources if source not in BUILT_IN]
        self._paths.setText(", ".join(paths[:20]))

    def _choose(self, name: str, _checked: bool = False) -> None:
        self.chosen.emit([name])

    def _browse_files(self) -> None:
        dialog = choose_files(
            self, "Choose pictures or arrays", lambda paths: self.chosen.emit(paths), _FILTERS
        )
        dialog.setOption(dialog.Option.HideNameFilterDetails)

    def _browse_folder(self) -> None:
        choose_folder(self, "Choose a folder of pictures", lambda path: self.chosen.emit([path]))
