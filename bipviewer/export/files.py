"""The names of exported files."""

import os
from collections.abc import Sequence
from pathlib import Path

from bipviewer.core.errors import InputError

FilePath = str | os.PathLike[str]

PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
CHART_SUFFIXES = (*PICTURE_SUFFIXES, ".csv")


def checked_suffix(path: FilePath, allowed: Sequence[str]) -> str:
    """Return the suffix of `path` in lower case, or refuse it if it is not among `allowed`."""
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        raise InputError(f"Could not write {path}: its name must end in {' or '.join(allowed)}.")
    return suffix
