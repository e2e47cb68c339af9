"""Finished cells on disk: one file each, named after its settings and its data."""

import contextlib
import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bipviewer import __version__
from bipviewer.core.errors import InputError
from bipviewer.runs.atomic import atomic_write
from bipviewer.runs.sweeps.lists import MAX_CELLS

Settings = Mapping[str, Any]

_REVISION = "_revision"


class Store:
    """A folder of figures. They are found only by the same settings, data and version.

    Those of another revision of the numerics are not found either, and a new result replaces them.
    What the folder lacks is looked for in its `neighbours`, and copied from there.
    """

    def __init__(self, folder: Path, neighbours: Iterable[Path] = ()) -> None:
        self._folder = folder
        self._neighbours = [Store(each) for each in neighbours if each != folder]

    def save(
        self, settings: Settings, fingerprint: str, figures: Mapping[str, Any], revision: int = 1
    ) -> None:
        """Keep numbers, text and arrays by name."""
        make_folder(self._folder)
        with atomic_write(self._path(settings, fingerprint)) as file:
            np.savez_compressed(file, allow_pickle=False, **{**figures, _REVISION: revision})

    def find(
        self, settings: Settings, fingerprint: str, revision: int = 1
    ) -> dict[str, Any] | None:
        """Return what `save` kept, or None if that is missing, damaged or out of date."""
        if own := self._read(settings, fingerprint, revision):
            return own
        for neighbour in self._neighbours:
            if found := neighbour._read(settings, fingerprint, revision):
                self.save(settings, fingerprint, found, revision)
                return found
        return None

    def _read(self, settings: Settings, fingerprint: str, revision: int) -> dict[str, Any] | None:
        path = self._path(settings, fingerprint)
        with contextlib.suppress(OSError):
            os.utime(path)  # so that `prune` sees it as used
        try:
            with path.open("rb") as file, np.load(file) as arrays:
                found = {name: kept if kept.ndim else kept.item() for name, kept in arrays.items()}
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
            return None
        return found if found.pop(_REVISION, None) == revision else None

    def prune(self) -> None:
        """Keep as many cells as the largest sweep has, and delete those used longest ago."""
        # Another sweep may be pruning the same folder; then that one finishes the job.
        with contextlib.suppress(OSError):
            for path in sorted(self._folder.glob("*.cell"), key=os.path.getmtime)[:-MAX_CELLS]:
                path.unlink()

    def had(self, settings: Settings) -> bool:
        """Return whether an earlier sweep finished these settings, on any data."""
        return _digest(settings) in self._earlier_digests

    def refuse_other_data(self, settings: Settings, fingerprint: str) -> None:
        """Raise `InputError` if these settings have finished on other data only."""
        if self.had(settings) and not self._path(settings, fingerprint).exists():
            raise InputError(
                f"{self._folder} holds results of other data. "
                "Save this sweep under another name, or delete that folder."
            )

    @cached_property
    def _earlier_digests(self) -> set[str]:
        # Listed once: a listing for each cell would take minutes in a large sweep.
        return {path.stem.partition("-")[0] for path in self._folder.glob("*.cell")}

    def _path(self, settings: Settings, fingerprint: str) -> Path:
        return self._folder / f"{_digest(settings)}-{fingerprint}.cell"


def make_folder(folder: Path) -> None:
    """Create a folder and its parents, unless it is there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Could not create the folder {folder}: {error.strerror}.") from error


def _digest(settings: Settings) -> str:
    text = json.dumps([__version__, settings], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]
