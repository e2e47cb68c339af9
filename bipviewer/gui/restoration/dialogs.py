"""Asking which picture to open, and where a result goes."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

_READABLE = (
    "Pictures (*.png *.jpg *.jpeg *.tif *.tiff *.bmp *.gif *.webp *.heic *.avif *.pgm *.ppm)"
    ";;All files (*)"
)
_WRITABLE = "Pictures (*.png *.tif *.tiff *.jpg *.jpeg *.webp *.bmp)"


def ask_picture(parent: QWidget, title: str, chosen: Callable[[Path], object]) -> None:
    """Call `chosen` with an existing file, unless the user backs out."""
    dialog = QFileDialog(parent, title, filter=_READABLE)
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    _open(dialog, chosen)


def ask_target(parent: QWidget, name: str, chosen: Callable[[Path], object]) -> None:
    """Suggest the file name `name`, and call `chosen` unless the user backs out."""
    dialog = QFileDialog(parent, "Save the result", filter=_WRITABLE)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(name).suffix)
    dialog.selectFile(name)
    _open(dialog, chosen)


def _open(dialog: QFileDialog, chosen: Callable[[Path], object]) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: chosen(Path(name)))
    dialog.open()
