"""Texts with ratings: Pang and Lee's scale data, or a table."""

import csv
import io
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.data.faults import FileError, reading

_MOST_BYTES = 200_000_000
_LAYOUTS = (
    "Use a folder with subj.* and rating.* files, or a CSV file whose first row names the columns "
    '"text" and "rating"'
)


@dataclass(frozen=True, eq=False)
class Reviews:
    """Texts in file order, and a rating for each."""

    name: str
    texts: tuple[str, ...]
    ratings: Array


def load_reviews(source: Path) -> Reviews:
    """Load a table, or every line-aligned pair of subj.NAME and rating.NAME below a folder."""
    files = sorted(source.rglob("subj.*")) if source.is_dir() else [source]
    if sum(file.stat().st_size for file in files) > _MOST_BYTES:
        raise InputError(f"{source} has over {_MOST_BYTES // 10**6} MB of reviews. Use fewer.")
    rated = [pair for file in files for pair in _read_reviews(file)]
    if not rated:
        raise InputError(f"{source} has no reviews. {_LAYOUTS}.")
    texts, ratings = zip(*rated, strict=True)
    return Reviews(source.name, texts, np.array(ratings))


def _read_reviews(file: Path) -> list[tuple[str, float]]:
    is_table = not file.name.startswith("subj.") or file.suffix.lower() in (".csv", ".tsv")
    with reading(file):
        if is_table:
            try:
                return _read_table(_text_of(file))
            except csv.Error as error:
                raise FileError(f"a quotation mark may be out of place ({error})") from None
        texts = _text_of(file).rstrip().split("\n")
    partner = file.with_name(file.name.replace("subj", "rating", 1))
    with reading(partner):
        lines = _text_of(partner).rstrip().split("\n")
        if len(lines) != len(texts):
            raise FileError(f"it has {len(lines):,} lines, and {file.name} has {len(texts):,}")
        ratings = [_rating(line, number) for number, line in enumerate(lines, 1)]
    return list(zip(texts, ratings, strict=True))


def _text_of(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise FileError(f"it is not UTF-8 text. {_LAYOUTS}, saved as UTF-8") from None


def _read_table(text: str) -> list[tuple[str, float]]:
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = (row for row in reader if any(cell.strip() for cell in row))
    names = [cell.strip().lower() for cell in next(rows, [])]
    if not names.count("text") == names.count("rating") == 1:
        raise FileError(f"its columns are unclear. {_LAYOUTS}")
    rated = []
    for row in rows:
        if len(row) != len(names):
            raise FileError(f"line {reader.line_num} has {len(row)} cells, not {len(names)}")
        review = row[names.index("text")].strip()
        if review.lower() in ("total", "sum"):
            raise FileError(f"line {reader.line_num} is a total, not a review. Delete it")
        rated.append((review, _rating(row[names.index("rating")], reader.line_num)))
    return rated


def _rating(cell: str, line: int) -> float:
    try:
        # No scale of ratings reaches the thousands, so a comma is a decimal mark.
        rating = float(cell.replace(",", "."))
    except ValueError:
        rating = math.nan
    if not math.isfinite(rating):
        raise FileError(f"the rating on line {line} is {cell.strip()[:20]!r}, not a number")
    return rating
