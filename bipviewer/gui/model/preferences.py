"""What the window remembers between launches."""

from pathlib import Path

from PySide6.QtCore import QSettings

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
