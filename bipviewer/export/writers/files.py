"""The names of exported files, and tables as CSV that spreadsheets open rightly."""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bipviewer.core.errors import InputError
from bipviewer.runs.atomic import atomic_write

FilePath = str | os.PathLike[str]

PIXEL_SUFFIXES = (".png", ".tif", ".tiff")
PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".eps", ".tif", ".tiff")
CHART_SUFFIXES = (*PICTURE_SUFFIXES, ".csv")
ANIMATION_SUFFIXES = (".gif", ".webp")
ARRAY_SUFFIXES = (".npz", ".mat")


def checked_suffix(path: FilePath, allowed: Sequence[str]) -> str:
    """Return the suffix of `path` in lower case, or refuse it if it is not among `allowed`."""
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        endings = " or ".join(filter(None, (", ".join(allowed[:-1]), allowed[-1])))
        raise InputError(f"Could not write {path}: its name must end in {endings}.")
    return suffix


def table_beside(path: FilePath) -> Path:
    """Return where the numbers of the plot at `path` go."""
    return Path(path) if Path(path).suffix.lower() == ".csv" else Path(path).with_suffix(".csv")


def means_beside(path: FilePath) -> Path:
    """Return where the numbers of a sweep's plot go, which must not replace the sweep's table."""
    path = Path(path)
    return path if path.suffix.lower() == ".csv" else path.with_name(f"{path.stem}-means.csv")


def feature_file(folder: FilePath, index: int) -> Path:
    """Return where the picture of feature number `index` goes."""
    return Path(folder) / f"feature-{index:04}.png"


def feature_files(folder: FilePath) -> list[Path]:
    """Return the pictures of single features that `folder` already has."""
    return sorted(Path(folder).glob(f"feature-{'[0-9]' * 4}.png"))


def file_stem(text: str) -> str:
    """Return `text` as a short part of a file name that no system reads as a path."""
    return "-".join(re.findall(r"\w+", text.lower()))[:50]


Row = Mapping[str, object]

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(rows: Iterable[Row], path: FilePath) -> None:
    """Write a column for each key of any row. Missing values, None and NaN are empty cells."""
    rows = list(rows)
    columns = list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    with atomic_write(path) as file:
        # Excel takes a file for UTF-8 only if it has the byte-order mark.
        file.write(text.getvalue().encode("utf-8-sig", errors="replace"))


def _cell(value: object) -> object:
    if isinstance(value, str):
        # A spreadsheet would run such text as a formula.
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    return value if value == value else None
