"""A CSV file as a block of numbers with its headings, in whichever locale it was saved."""

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.data.faults import MAX_TOTAL_VALUES, FileError
from bipviewer.data.formats.tables import SUMMARIES, text_of
from bipviewer.data.paths import FORMATS_READ

MAX_BYTES = 512 * 2**20
FEWEST_VALUES = 4
LABEL_HEADINGS = ("label", "labels", "class", "target", "digit", "category", "y")

_LINES_TO_JUDGE = 200
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?"}
_SPACES = str.maketrans({"−": "-", **dict.fromkeys("\xa0\u202f\u2009 '’", "")})
_NUMBER = {
    mark: re.compile(rf"[+-]?(([1-9]\d{{0,2}}(\{other}\d{{3}})+|\d*)\{mark}?\d*)([eE][+-]?\d+)?")
    for mark, other in (".,", ",.")
}

Line = tuple[int, list[str]]  # its number, and its cells


@dataclass(frozen=True, eq=False)
class NumberGrid:
    """The body of a table. Its columns of text are NaN in `values`, and are kept in `texts`."""

    headings: list[str] | None
    values: Array  # float64, rows × columns
    texts: dict[int, list[str]]
    lines: list[int]
    decimal_mark: str
    remarks: list[str]


def read_grid(path: Path) -> NumberGrid:
    """Read a table, passing over title lines, empty rows and columns, notes and totals."""
    try:
        text = text_of(path, MAX_BYTES)
    except InputError as error:
        raise FileError(str(error).replace(str(path), "it", 1).rstrip(".")) from None
    delimiter = _delimiter(text)
    lines = _lines(text, delimiter)
    start = _without_titles(list(itertools.islice(lines, _LINES_TO_JUDGE)))
    mark = _decimal_mark(start[1:], delimiter)
    if len(start) < 3 or not any(_has_numbers(cells, mark) for _, cells in start[1:3]):
        raise FileError(f"its format is unknown, as it is no table of numbers. {FORMATS_READ}")
    first = start[0][1] if _has_headings(start, mark) else None
    body = [cells for _, cells in start[bool(first) :]]
    width = Counter(map(len, body)).most_common()[0][0]
    # R writes no heading above the names of the rows.
    lacks_first = first and len(first) == width - 1 and _names_rows([row[0] for row in body], mark)
    headings = None
    if first:
        headings = ["", *first] if lacks_first else first + [""] * (width - len(first))
    grid = _body(
        itertools.chain(start[bool(first) :], lines),
        body,
        first,
        len(headings or ()) or width,
        mark,
    )
    return _without_totals_and_blanks(replace(grid, headings=headings))


def _without_titles(lines: list[Line]) -> list[Line]:
    filled = [sum(map(bool, cells)) for _, cells in lines]
    usual = Counter(count for count in filled if count >= FEWEST_VALUES or count == max(filled))
    starts = (at for at, count in enumerate(filled) if 2 * count > usual.most_common()[0][0])
    return lines[next(starts, 0) :]


def _body(
    lines: Iterable[Line], sample: list[list[str]], first: list[str] | None, width: int, mark: str
) -> NumberGrid:
    texts: dict[int, list[str]] = {
        column: []
        for column in range(width)
        if _is_text([cells[column] for cells in sample if column < len(cells)], mark)
    }
    rows, numbers, remarks = list[Array](), [], []
    for line, cells in lines:
        if cells == first:  # as where two tables were joined
            continue
        word = next(filter(None, cells)).lower().rstrip(":")
        is_short = 2 * sum(map(bool, cells)) < width and number(word, mark) is None
        is_total = word in SUMMARIES and cells.index(next(filter(None, cells))) not in texts
        if is_short or is_total or not _has_numbers(cells, mark):
            remarks.append(f"Left out line {line}, which is a total or a note.")
            continue
        if len(cells) > width:
            raise FileError(f"line {line} has more cells than the others")
        cells = cells + [""] * (width - len(cells))
        for column, words in texts.items():
            words.append(cells[column])
            cells[column] = "nan"
        rows.append(_numbers(cells, mark, line))
        numbers.append(line)
        if len(rows) * width > MAX_TOTAL_VALUES:
            raise FileError(f"it has over the limit of {MAX_TOTAL_VALUES:,} values")
    return NumberGrid(None, np.array(rows).reshape(len(rows), width), texts, numbers, mark, remarks)


def _without_totals_and_blanks(grid: NumberGrid) -> NumberGrid:
    """Drop empty columns, and rows named like a total. A name that recurs is a class."""
    is_kept, remarks = np.ones(len(grid.lines), bool), list(grid.remarks)
    for words in grid.texts.values():
        for row, word in enumerate(words):
            if word.lower().rstrip(":") in SUMMARIES and is_kept[row] and words.count(word) == 1:
                is_kept[row] = False
                remarks.append(f"Left out line {grid.lines[row]}, which is a total or a note.")
    values = grid.values if is_kept.all() else grid.values[is_kept]
    kept = [
        c for c in range(values.shape[1]) if c in grid.texts or not np.isnan(values[:, c]).all()
    ]
    return NumberGrid(
        grid.headings and [grid.headings[column] for column in kept],
        values if len(kept) == values.shape[1] else values[:, kept],
        {
            kept.index(c): list(itertools.compress(words, is_kept))
            for c, words in grid.texts.items()
        },
        list(itertools.compress(grid.lines, is_kept)),
        grid.decimal_mark,
        remarks,
    )


def _has_numbers(cells: Sequence[str], mark: str) -> bool:
    return any(number(cell, mark) is not None for cell in cells)


def _names_rows(cells: Sequence[str], mark: str) -> bool:
    return _is_text(cells, mark) or list(cells) == [str(row + 1) for row in range(len(cells))]


def number(cell: str, mark: str) -> float | None:
    """Return the number that a cell spells with the decimal `mark`, or None."""
    plain = unicodedata.normalize("NFKC", cell).translate(_SPACES)
    share = 0.01 if plain.endswith("%") else 1
    plain = plain.removesuffix("%")
    if not _NUMBER[mark].fullmatch(plain):
        return None
    try:
        return share * float(plain.replace("," if mark == "." else ".", "").replace(",", "."))
    except ValueError:
        return None


def is_monotonic(values: Sequence[float] | Array) -> bool:
    """Return whether the values only rise or only fall, as those of an axis do."""
    steps = np.diff(values)
    return len(steps) >= FEWEST_VALUES - 1 and bool((steps > 0).all() or (steps < 0).all())


def _delimiter(text: str) -> str:
    """Return the one that most lines have. Commas count last, as they may be decimal ones."""
    lines = [line for line in text[: 2**22].splitlines()[:_LINES_TO_JUDGE] if line.strip()]
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
    for delimiter in ";\t|,":
        if 2 * sum(delimiter in line for line in bare) > len(bare):
            return delimiter
    return " "


def _lines(text: str, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            while cells and not cells[-1]:
                cells.pop()
            if len(cells) >= FEWEST_VALUES and cells[0].startswith("#"):  # NumPy's headings
                is_mark_alone = cells[0] == "#" and delimiter == " "
                cells[:1] = [] if is_mark_alone else [cells[0][1:].strip() or "#"]
            elif cells and cells[0].startswith("#"):
                continue
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise FileError(f"line {reader.line_num} is no CSV: {error}") from error


def _decimal_mark(lines: Sequence[Line], delimiter: str) -> str:
    """Tell 1,5 from 1.5 by the cells that only one reading fits."""
    marked = {cell: line for line, cells in lines for cell in cells if "," in cell or "." in cell}
    readings = {cell: {m for m in ".," if number(cell, m) is not None} for cell in marked}
    votes = Counter(min(marks) for marks in readings.values() if len(marks) == 1)
    doubtful = [cell for cell, marks in readings.items() if len(marks) == 2]
    usual = "," if delimiter == ";" else "."
    if votes or not doubtful:
        return votes.most_common()[0][0] if votes else usual
    own = "," if "," in doubtful[0] else "."
    # With thousands separators, the numbers under 1,000 would have none.
    has_small_whole = any(cell.isdecimal() for _, cells in lines for cell in cells[2:-1])
    if own == usual and not (has_small_whole and delimiter not in ",;"):
        return own
    raise FileError(
        f"{doubtful[0]} in line {marked[doubtful[0]]} could have a decimal or a thousands "
        "separator. Save the numbers without thousands separators, or with four decimals"
    )


def _is_text(cells: Sequence[str], mark: str) -> bool:
    given = [cell for cell in cells if cell.lower() not in _MISSING]
    return 2 * sum(number(cell, mark) is None for cell in given) > len(given)


def _has_headings(lines: Sequence[Line], mark: str) -> bool:
    """The first line has words over numbers, or numbers that run like an axis, unlike the rest."""
    first, *others = ([number(cell, mark) for cell in cells] for _, cells in lines[:20])
    others = [row for row in others if any(value is not None for value in row)]
    worded = sum(
        above is None and below is not None and cell.lower() not in _MISSING
        for cell, above, below in zip(lines[0][1], first, others[0], strict=False)
    )

    def runs_like_an_axis(row: Sequence[float | None]) -> bool:
        return is_monotonic([value for value in row if value is not None])

    is_named = lines[0][1][0].lower() in LABEL_HEADINGS or lines[0][1][-1].lower() in LABEL_HEADINGS

    def is_even(row: Sequence[float | None]) -> bool:
        steps = np.diff([value for value in row if value is not None])
        return runs_like_an_axis(row) and bool(np.ptp(steps) < 0.05 * abs(steps[0]))

    is_axis = any(
        test(first) and 2 * sum(map(test, others)) < len(others)
        for test in (runs_like_an_axis, is_even)
    )
    return 2 * worded > sum(value is not None for value in others[0]) or is_axis or is_named


def _numbers(cells: list[str], mark: str, line: int) -> Array:
    is_plain = mark == "." or "." not in "".join(cells)
    if is_plain:
        try:
            return np.array(cells if mark == "." else [c.replace(",", ".") for c in cells], float)
        except ValueError:
            pass
    values = [np.nan if cell.lower() in _MISSING else number(cell, mark) for cell in cells]
    if None in values:
        column = values.index(None)
        kind = "a decimal comma" if mark == "," else "a decimal point"
        raise FileError(
            f"line {line}, column {column + 1} holds {cells[column][:40]!r}, where the others have "
            f"numbers with {kind}"
        )
    return np.array(values, float)
