"""Tables as CSV that spreadsheets open rightly."""

import csv
import io
from collections.abc import Iterable, Mapping

from bipviewer.export.writers.files import FilePath
from bipviewer.runs.atomic import atomic_write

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
