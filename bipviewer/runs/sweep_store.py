"""Finished cells on disk: one file each, named after its settings and its data."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bipviewer import __version__
from bipviewer.core.errors import InputError
from bipviewer.runs.atomic import atomic_write

Settings = Mapping[str, Any]


class Store:
    """A folder of figures. They are found only by the same settings, data and version."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, settings: Settings, fingerprint: str, figures: Mapping[str, Any]) -> None:
        """Keep numbers, text and arrays by name."""
        make_folder(self._folder)
        with atomic_write(self._path(settings, fingerprint)) as file:
            np.savez_compressed(file, allow_pickle=False, **figures)

    def find(self, settings: Settings, fingerprint: str) -> dict[str, Any] | None:
        """Return what `save` kept, or None if that is missing or damaged."""
        try:
            with self._path(settings, fingerprint).open("rb") as file, np.load(file) as arrays:
                return {name: kept if kept.ndim else kept.item() for name, kept in arrays.items()}
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
            return None

    def has(self, settings: Settings) -> bool:
        """Return whether these settings have finished, on any data."""
        return any(self._folder.glob(f"{_digest(settings)}-*.cell"))

    def refuse_other_settings(self, planned: Iterable[Settings]) -> None:
        """Raise `InputError` if the folder holds a cell that is not `planned`."""
        digests = set(map(_digest, planned))
        if any(path.stem.partition("-")[0] not in digests for path in self._folder.glob("*.cell")):
            raise self._refusal("other settings, or of another version")

    def refuse_other_data(self, settings: Settings, fingerprint: str) -> None:
        """Raise `InputError` if these settings have finished on other data only."""
        if not self._path(settings, fingerprint).exists() and self.has(settings):
            raise self._refusal("other data")

    def _path(self, settings: Settings, fingerprint: str) -> Path:
        return self._folder / f"{_digest(settings)}-{fingerprint}.cell"

    def _refusal(self, kind: str) -> InputError:
        return InputError(
            f"{self._folder} holds results of {kind}. "
            "Save this sweep under another name, or delete that folder."
        )


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, unless it is there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Could not create the folder {folder}: {error.strerror}.") from error


def _digest(settings: Settings) -> str:
    text = json.dumps([__version__, settings], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]
