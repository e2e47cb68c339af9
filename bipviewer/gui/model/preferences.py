"""How the user wants things shown, and what the window remembers between launches."""

from dataclasses import dataclass, field
from pathlib import Path

from PySide6.QtCore import QSettings

from bipviewer.export.tiles.colouring import GridStyle

GRID_ORDERS = ("index", "usage", "size", "orientation", "frequency")


@dataclass(frozen=True)
class ViewOptions:
    """Choices that the views share, and that exports follow."""

    grid_style: GridStyle = field(default_factory=GridStyle)
    grid_order: str = "index"
    bits_panel: str = "feature-bits"  # a key of `BITS_PANELS`
    cutoff_multiple: float = 1  # one of `CUTOFF_MULTIPLES`
    report_cutoffs: bool = False  # RBMs are counted at a tenth of the cut-off
    learning_curve: str = "method"  # its own curve, if it has one; or "error" or "objective"


_RECENT_FILES = 8


class Preferences(QSettings):
    """One settings file in `folder`, which also holds the autosaves."""

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder / "settings.ini"), QSettings.Format.IniFormat)
        self.folder = folder

    def theme(self) -> str:
        """Return one of `THEME_CHOICES`."""
        return str(self.value("theme", "system"))

    def recent_files(self) -> list[str]:
        """Return the sessions and data opened lately, newest first."""
        paths = self.value("recent", [], list)
        assert isinstance(paths, list)
        return paths

    def remember_file(self, path: str) -> None:
        """Put `path` at the top of the recent files."""
        paths = dict.fromkeys([str(Path(path).resolve()), *self.recent_files()])
        self.setValue("recent", list(paths)[:_RECENT_FILES])
