"""Asking where an export goes, and before it replaces anything."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from bipviewer.export.kinds import Kind

_FORMATS = {
    ".png": "PNG picture",
    ".svg": "SVG drawing",
    ".pdf": "PDF document",
    ".csv": "CSV table",
    ".gif": "GIF animation",
    ".webp": "WebP animation",
    ".npz": "NumPy arrays",
    ".mat": "MATLAB arrays",
}


def ask_destination(
    parent: QWidget, kind: Kind, stem: str, chosen: Callable[[Path], object]
) -> None:
    """Open a dialog that suggests the name `stem`. Call `chosen` unless the user backs out."""
    dialog = QFileDialog(parent, f"Export: {kind.title}")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    suffixes = {f"{_FORMATS[suffix]} (*{suffix})": suffix for suffix in kind.suffixes}
    if suffixes:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setNameFilters(list(suffixes))
        dialog.selectFile(stem + kind.suffixes[0])
    else:
        dialog.setFileMode(QFileDialog.FileMode.Directory)
        dialog.setOption(QFileDialog.Option.ShowDirsOnly)

    def proceed() -> None:
        path = typed = Path(dialog.selectedFiles()[0])
        if suffixes and typed.suffix.lower() not in kind.suffixes:
            suffix = suffixes.get(dialog.selectedNameFilter(), kind.suffixes[0])
            path = typed.with_name(typed.name + suffix)
        # The dialog has asked about the typed name, but knows of no other file.
        others = [file for file in kind.files_at_stake(path) if file != typed and file.exists()]
        if others:
            _confirm_replacing(parent, others, lambda: chosen(path))
        else:
            chosen(path)

    dialog.accepted.connect(proceed)
    dialog.open()


def _confirm_replacing(parent: QWidget, files: list[Path], agreed: Callable[[], object]) -> None:
    more = f" and {len(files) - 1} more" if len(files) > 1 else ""
    box = QMessageBox(parent)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setWindowTitle("Replace files")
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(f"This export would replace {files[0].name}{more} in {files[0].parent}.")
    box.addButton("Replace", QMessageBox.ButtonRole.AcceptRole).clicked.connect(lambda: agreed())
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.open()
