"""What a table of numbers holds: signals in its rows or columns, or flattened pictures."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.data.faults import MAX_SAMPLE_VALUES, AmbiguityError, FileError
from bipviewer.data.formats.axes import as_pictures, rows_are_squares
from bipviewer.data.formats.number_grid import (
    FEWEST_VALUES,
    LABEL_HEADINGS,
    NumberGrid,
    is_monotonic,
    number,
    read_grid,
)
from bipviewer.data.formats.tables import SUMMARIES
from bipviewer.data.settings import Layout

_AXIS_HEADING = re.compile(r"wave|wellenl|longueur|freq|energ|shift|m/z|ppm|\bnm\b|cm-1|λ", re.I)
_ID_HEADING = re.compile(r"(sample[ _]?|row[ _]?)?(id|index|no\.?|nr\.?|#|)|unnamed: 0", re.I)
_PIXEL_HEADING = re.compile(r"(pixel|pix|px)[ _]?\d+.*|\d+x\d+", re.I)
_IN_HEADING = re.compile(r"[+−-]?\d([\d.,]|[\s'’](?=\d{3}))*([eE][+-]?\d+)?")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d")
_MOST_UNNAMED_CLASSES = 100


@dataclass(frozen=True, eq=False)
class SampleTable:
    """A table's samples, N×H×W×C. Signals have a height of 1, and `positions`."""

    values: Array
    places: Sequence[str]  # of each sample in the file
    remarks: Sequence[str]
    labels: Array | None = None
    positions: tuple[float, ...] = ()
    axis: str = ""


def read_samples(path: Path, layout: Layout) -> SampleTable:
    """Return the samples of a CSV file, or raise `FileError`."""
    if layout.axes not in ("auto", "nd", "dn"):
        raise FileError("a table has a sample in each row (--axes nd) or in each column (dn)")
    grid = read_grid(path)
    table = _in_columns(grid) if _runs_down(grid, layout) else _in_rows(grid, layout)
    length = table.values.shape[1]
    if not FEWEST_VALUES <= length <= MAX_SAMPLE_VALUES or len(table.values) < 3:
        raise FileError(
            f"it has {len(table.values):,} samples of {length:,} values. It needs 3 or more, of "
            f"{FEWEST_VALUES} to {MAX_SAMPLE_VALUES:,} values each"
        )
    with np.errstate(over="ignore"):
        rows = table.values.astype(np.float32)
    if layout.image_shape:
        is_picture = layout.image_shape != (1, length)
    else:
        has_pixels = any(map(_PIXEL_HEADING.fullmatch, grid.headings or ()))
        is_square = math.isqrt(length) ** 2 == length and not table.positions
        is_picture = is_square and (has_pixels or rows_are_squares(rows))
    if is_picture:
        return replace(table, values=as_pictures(rows, "nd", layout, False), positions=(), axis="")
    positions = table.positions or tuple(map(float, range(length)))
    return replace(table, values=rows[:, None, :, None], positions=positions)


def _runs_down(grid: NumberGrid, layout: Layout) -> bool:
    """Return whether each column is a signal, along the axis that one of the first holds."""
    if layout.axes != "auto":
        return layout.axes == "dn"
    headings = _headings(grid)
    places = [number(each, grid.decimal_mark) for each in headings[-FEWEST_VALUES:]]
    is_numbered = places.count(None) <= 1 and not _are_counted(headings)
    if (axis := _axis_column(grid)) is not None:
        if _names_axis(headings[axis]):
            return True
        is_index = _ID_HEADING.fullmatch(headings[axis]) and (
            headings[axis] or _counts_rows(grid.values[:, axis])
        )
        is_label = headings[axis].lower() in LABEL_HEADINGS or layout.label_column == str(axis + 1)
        # So few can be in order by chance.
        if (
            is_index
            or is_label
            or (len(grid.values) < 10 and not _counts_rows(grid.values[:, axis]))
        ):
            return False
    elif not (_names_axis(headings[0]) or all(map(_DATE.match, grid.texts.get(0, "-")))):
        return False
    if is_numbered or any(map(_PIXEL_HEADING.fullmatch, headings)):
        return False
    raise AmbiguityError(
        "its first column runs like an axis, so the signals could be its rows or its columns",
        "Set --axes to nd (a signal in each row) or dn (a signal in each column)",
        "axes",
        ("nd", "dn"),
    )


def _names_axis(heading: str) -> bool:
    return bool(_AXIS_HEADING.search(heading)) and not _IN_HEADING.match(heading)


def _headings(grid: NumberGrid) -> list[str]:
    headings = grid.headings or [""] * grid.values.shape[1]
    return [unicodedata.normalize("NFKC", heading) for heading in headings]


def _axis_column(grid: NumberGrid) -> int | None:
    """Return the first column that rises or falls, or the next if the first only counts rows."""

    def is_axis(column: int) -> bool:
        values = grid.values[:, column]
        moving = values[np.r_[True, np.diff(values) != 0]]  # two detectors may share a position
        return len(moving) >= 0.9 * len(values) and is_monotonic(moving)

    if not grid.values.size or not is_axis(0):
        return None
    return int(grid.values.shape[1] > 1 and _counts_rows(grid.values[:, 0]) and is_axis(1))


def _counts_rows(column: Array) -> bool:
    return len(column) > 2 and column[0] in (0, 1) and bool((np.diff(column) == 1).all())


def _are_counted(headings: Sequence[str]) -> bool:
    """Return whether the headings only number the columns, as 0, 1, 2 or V1, V2, V3 do."""
    numbers = [re.fullmatch(r"\D*(\d+)", heading) for heading in headings[-FEWEST_VALUES:]]
    last = [int(each[1]) for each in numbers if each]
    is_run = len(last) == FEWEST_VALUES and last == list(range(last[0], last[0] + FEWEST_VALUES))
    return is_run and last[-1] <= len(headings)


def _in_columns(grid: NumberGrid) -> SampleTable:
    axis, headings, remarks = _axis_column(grid), _headings(grid), list(grid.remarks)
    columns = [
        c for c in range(len(headings)) if c not in grid.texts and (axis is None or c > axis)
    ]
    if totals := [column for column in columns if headings[column].lower() in SUMMARIES]:
        remarks.append(f"Left out “{headings[totals[0]]}”, which sums the others up.")
    positions = np.zeros(0) if axis is None else grid.values[:, axis]
    # Some instruments repeat the axis beside each signal.
    columns = [
        c for c in columns if c not in totals and not np.array_equal(grid.values[:, c], positions)
    ]
    return SampleTable(
        grid.values[:, columns].T,
        [f"column {column + 1}" for column in columns],
        remarks,
        positions=tuple(positions.tolist()),
        axis="" if axis is None else headings[axis],
    )


def _in_rows(grid: NumberGrid, layout: Layout) -> SampleTable:
    headings, remarks = _headings(grid), list(grid.remarks)
    columns = _value_columns(grid, headings)
    label = _label_column(grid, headings, columns, layout)
    columns = [column for column in columns if column != label]

    def name(column: int) -> str:
        return f"“{headings[column]}”" if headings[column] else f"column {column + 1}"

    if (
        label is not None
        and not layout.label_column
        and headings[label].lower() not in LABEL_HEADINGS
    ):
        remarks.append(f"Took {name(label)} as the classes. See --label-column.")
    others = sorted({*range(len(headings))} - {*columns, label})
    if others := [
        c for c in others if not _ID_HEADING.fullmatch(headings[c]) or (c and not headings[c])
    ]:
        remarks.append(f"Left out {', '.join(map(name, others[:10]))}, as no part of the samples.")
    values, labels = grid.values[:, columns], None
    if label is not None:
        labels = np.array(grid.texts[label]) if label in grid.texts else grid.values[:, label]
        if len(
            lacking := np.flatnonzero(labels == "" if label in grid.texts else np.isnan(labels))
        ):
            raise FileError(f"line {grid.lines[lacking[0]]} has no class in {name(label)}")
    positions, unit = _positions([headings[column] for column in columns], grid.decimal_mark)
    if _are_counted(headings):
        positions, unit = (), ""
    places = [f"line {line}" for line in grid.lines]
    return SampleTable(values, places, remarks, labels, positions, unit and f"Position ({unit})")


def _value_columns(grid: NumberGrid, headings: Sequence[str]) -> list[int]:
    """Return the columns of numbers, but for an index, and those headed unlike the rest."""
    columns = [
        column
        for column, heading in enumerate(headings)
        if column not in grid.texts
        and heading.lower() not in (*SUMMARIES, *LABEL_HEADINGS)
        and not (heading and _ID_HEADING.fullmatch(heading))
        and not (column == 0 and _counts_rows(grid.values[:, 0]))
    ]
    stems = {column: _IN_HEADING.sub("#", headings[column]).lower() for column in columns}
    for stem, count in Counter(stems.values()).most_common(1):
        if "#" in stem and count >= max(0.7 * len(columns), len(columns) - 20):
            return [column for column in columns if stems[column] == stem]
    return columns


def _label_column(
    grid: NumberGrid, headings: Sequence[str], columns: Sequence[int], layout: Layout
) -> int | None:
    lowered, wanted = [heading.lower() for heading in headings], layout.label_column.lower().strip()
    if wanted == "none":
        return None
    if wanted.isdecimal() and 1 <= int(wanted) <= len(headings):
        return int(wanted) - 1
    if named := [
        lowered.index(each) for each in ([wanted] if wanted else LABEL_HEADINGS) if each in lowered
    ]:
        column = named[0]
        # As a heading, y may also be a quantity to predict, or a place on a map.
        is_quantity = column not in grid.texts and (grid.values[:, column] % 1 > 0).any()
        if wanted or not is_quantity:
            return column
    if wanted:
        raise FileError(f"it has no column {layout.label_column}")
    candidates = [
        c for c, words in grid.texts.items() if 1 < len(set(words)) <= len(words) / 2 and all(words)
    ]
    is_named = grid.headings and not _are_counted(headings)
    if not (candidates or is_named or len(columns) < 2):
        candidates = _unnamed_labels(grid.values, columns, layout)
    if len(candidates) > 1:
        choices = [*(headings[column] or str(column + 1) for column in candidates), "none"]
        advice = f"Set --label-column to {' or '.join(choices)}"
        raise AmbiguityError(
            "several columns could hold its classes", advice, "label_column", choices
        )
    return candidates[0] if candidates else None


def _unnamed_labels(values: Array, columns: Sequence[int], layout: Layout) -> list[int]:
    """Return the end columns with a few whole numbers, where the rest are pictures or fractions."""
    inner = np.nan_to_num(values[:200, columns[1:-1]])
    size = math.prod(layout.image_shape) if layout.image_shape else math.isqrt(len(columns)) ** 2
    if len(columns) != size + 1 and (inner == inner.round()).all():
        return []

    def could_be(column: Array) -> bool:
        classes = np.unique(column)
        is_few = 1 < len(classes) <= min(_MOST_UNNAMED_CLASSES, len(column) / 2)
        return is_few and bool((classes == classes.round()).all())

    ends = [column for column in (columns[0], columns[-1]) if could_be(values[:, column])]
    # A corner pixel also has few values, but is nearly always blank.
    varied = [c for c in ends if np.unique_counts(values[:, c]).counts.max() < 0.8 * len(values)]
    return varied or (ends if len(columns) == size + 1 else [])


def _positions(headings: Sequence[str], mark: str) -> tuple[tuple[float, ...], str]:
    """Return the places that headings such as "400 nm" name, and their unit. A count is none."""
    found = [_IN_HEADING.search(heading) for heading in headings]
    for each in (mark, *".,"):  # headings that are text keep the mark of whoever typed them
        places = [match and number(match[0], each) for match in found]
        if None not in places and is_monotonic(known := np.array(places, float)):
            if _counts_rows(known) or found[0] is None or _PIXEL_HEADING.fullmatch(headings[0]):
                break
            return tuple(known.tolist()), headings[0][found[0].end() :].strip(" _")
    return (), ""
