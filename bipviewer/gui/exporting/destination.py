"""Asking where an export goes, and before it replaces anything."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QWidget

from bipviewer.export.kinds import Kind
from bipviewer.gui.dialogs import ask, choose_folder, choose_target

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
    title = f"Export: {kind.title}"
    suffixes = {f"{_FORMATS[suffix]} (*{suffix})": suffix for suffix in kind.suffixes}

    def proceed(name: str) -> None:
        path = typed = Path(name)
        if suffixes and typed.suffix.lower() not in kind.suffixes:
            path = Path(name + suffixes.get(dialog.selectedNameFilter(), kind.suffixes[0]))
        # The dialog has asked about the typed name, but knows of no other file.
        others = [file for file in kind.files_at_stake(path) if file != typed and file.exists()]
        if not others:
            chosen(path)
            return
        more = f" and {len(others) - 1} more" if len(others) > 1 else ""
        question = f"This export would replace {others[0].name}{more} in {others[0].parent}."
        ask(parent, question, {"Replace": lambda: chosen(path)})

    if suffixes:
        dialog = choose_target(parent, title, proceed, ";;".join(suffixes), stem + kind.suffixes[0])
        dialog.setDefaultSuffix("")  # the chosen format decides, not the first
    else:
        dialog = choose_folder(parent, title, proceed)
