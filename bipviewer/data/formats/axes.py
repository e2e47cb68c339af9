"""Which axis of an array is which. Where the evidence is unclear, the user is asked."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.outliers import without_outliers
from bipviewer.data.faults import AmbiguityError, FileError, by
from bipviewer.data.formats.array_files import Variable
from bipviewer.data.paths import is_idx
from bipviewer.data.settings import AXES, Layout

_SMALLEST_SIDE = 4
# A matrix more oblong than this is not taken for one picture without asking.
_LONGEST_PICTURE = 8


class Clues:
    """Reads the array when it is first asked, and looks at a sample of its lines."""

    def __init__(self, variable: Variable) -> None:
        self._read = functools.cache(variable.read)

    def unrelated(self, axis: int) -> bool:
        """Return whether neighbours along `axis` are unrelated, as separate pictures are."""
        return _correlation(self._lines(axis), 1) < _UNRELATED

    def wraps(self, axis: int) -> bool:
        """Return whether `axis` holds squares row by row: values grow alike again a row later."""
        lines, width = self._lines(axis), math.isqrt(self._read().shape[axis])
        return _correlation(lines, width) > _correlation(lines, width // 2) + _UNRELATED

    def _lines(self, axis: int) -> Array:
        lines = np.moveaxis(self._read(), axis, 0)
        start = max(0, (len(lines) - _LINE_LENGTH) // 2)
        # Odd steps, so as not to meet the same column of a flattened picture every time.
        spread = (slice(None, None, side // _LINES_PER_AXIS | 1) for side in lines.shape[1:])
        lines = lines[start : start + _LINE_LENGTH, *spread].astype(np.float64)
        lines[~np.isfinite(lines)] = 0
        lines = without_outliers(lines)
        return lines / (np.abs(lines).max() or 1)


def rows_are_squares(rows: Array) -> bool:
    """Return whether rows hold square pictures: values grow alike again a picture's row later."""
    lines, width = (
        np.nan_to_num(rows[:: 1 + len(rows) // 500].T.astype(np.float64)),
        math.isqrt(rows.shape[1]),
    )
    lines = without_outliers(lines)
    # In a picture the likeness peaks at that distance. In a signal it falls, or has its own period.
    before, at, after = (
        _correlation(lines, width + shift) for shift in (-(width // 2), 0, width // 2)
    )
    return width >= _SMALLEST_SIDE and at > max(before, after) + _UNRELATED / 2


def picture_axes(variable: Variable, layout: Layout) -> str:
    """Return the order of the axes, as a key of `AXES`."""
    shape = variable.shape
    possible = possible_axes(shape)
    if layout.axes != "auto":
        return checked_axes(shape, layout, possible)
    if is_idx(variable.path) and len(shape) == 3:
        return "nhw"
    clues = Clues(variable)
    if len(shape) == 2:
        likely = _matrix_axes(shape, layout, clues)
    elif len(shape) == 3:
        likely = _cube_axes(shape, variable.is_matlab, clues.unrelated)
    else:
        likely = [axes for axes in possible if _has_room(shape, axes)]
    if len(likely) != 1:
        raise ask_for_axes(shape, layout, likely or possible)
    return likely[0]


def possible_axes(shape: Sequence[int]) -> list[str]:
    """Return the orders of axes that an array of this shape could have."""
    possible = [
        axes
        for axes in AXES
        if len(axes) == len(shape) and ("c" not in axes or shape[axes.index("c")] in (1, 3, 4))
    ]
    if not possible:
        raise FileError(f"an array of {by(shape)} cannot be read as grey or colour pictures")
    return possible


def checked_axes(shape: Sequence[int], layout: Layout, possible: Sequence[str]) -> str:
    """Return the axes that the user chose, if they suit the array."""
    if layout.axes not in possible:
        raise ask_for_axes(shape, layout, possible, f"cannot have the axes {layout.axes}")
    return layout.axes


def ask_for_axes(
    shape: Sequence[int], layout: Layout, choices: Sequence[str], problem: str = "is ambiguous"
) -> AmbiguityError:
    """Return the error that names the choices and the flag."""
    listing = " or ".join(f"{axes} ({AXES[axes]})" for axes in choices)
    return AmbiguityError(
        f"its array of {by(shape)} {problem}",
        f"Set {layout.flag('axes')} to {listing}",
        layout.prefix + "axes",
        choices,
    )


def unflattens(length: int, layout: Layout) -> bool:
    """Return whether `length` values make the stated shape or, without one, a square."""
    if layout.image_shape:
        return length == math.prod(layout.image_shape)
    return length >= _SMALLEST_SIDE**2 and math.isqrt(length) ** 2 == length


def as_pictures(array: Array, axes: str, layout: Layout, column_major: bool) -> Array:
    """Return `array` as N×H×W×C, without copying it."""
    if "d" in axes:
        rows = array if axes == "nd" else array.T
        sides = _flattened_shape(rows.shape[1], layout)
        names = "hw" if len(sides) == 2 else "hwc" if sides[2] in (1, 3) else "chw"
        if column_major:
            sides, names = sides[::-1], names[::-1]
        array, axes = rows.reshape(len(rows), *sides), "n" + names
    for missing in (name for name in "nc" if name not in axes):
        array, axes = array[..., None], axes + missing
    return array.transpose([axes.index(name) for name in ("nwhc" if layout.transpose else "nhwc")])


def _flattened_shape(length: int, layout: Layout) -> tuple[int, ...]:
    if not unflattens(length, layout):
        wanted = f"a picture of {by(layout.image_shape)}" if layout.image_shape else "a square"
        raise AmbiguityError(
            f"{length} values do not make {wanted}",
            f"Give their height and width with {layout.flag('image_shape')}, such as 16x8 or 8x8x3",
            layout.prefix + "image_shape",
        )
    return layout.image_shape or (math.isqrt(length),) * 2


def _matrix_axes(shape: Sequence[int], layout: Layout, clues: Clues) -> list[str]:
    both = ("nd", "dn")
    flattened = [axes for axes in both if unflattens(shape[axes.index("d")], layout)]
    if layout.image_shape and len(flattened) < 2:
        return flattened or ["nd"]
    oblong = max(shape) > _LONGEST_PICTURE * min(shape)
    separate = [axes for axes in both if clues.unrelated(axes.index("n"))]
    if len(separate) == 1:
        return separate if oblong or separate[0] in flattened else ["hw", *separate]
    if separate:  # noise, or samples that are white: only the shape is left to go by
        many = "nd" if shape[0] > shape[1] else "dn"
        if oblong or (flattened == [many] and max(shape) > 2 * min(shape)):
            return [many]
        return ["hw", *flattened] if shape[0] != shape[1] else ["hw"]
    # Samples that are sorted by class resemble their neighbours, as a picture's rows do.
    if wrapped := [axes for axes in flattened if clues.wraps(axes.index("d"))]:
        return wrapped if oblong else ["hw", *wrapped]
    return ["hw", *both] if oblong or layout.image_shape else ["hw"]


def _cube_axes(
    shape: Sequence[int], is_matlab: bool, unrelated: Callable[[int], bool]
) -> list[str]:
    if shape[2] == 1 or (shape[2] == 3 and not is_matlab):
        return ["hwc"]
    if shape[2] == 3:
        return ["hwn"] if unrelated(2) else ["hwc", "hwn"]
    if shape[2] == 4 and not is_matlab and shape[1] > 4:
        return ["hwc", "hwn", "nhw"] if unrelated(0) or unrelated(2) else ["hwc"]
    if shape[0] == 3:
        return ["nhw"] if unrelated(0) else ["chw", "nhw"]
    usual, other = ("hwn", "nhw") if is_matlab else ("nhw", "hwn")
    roomy = [axes for axes in (usual, other) if _has_room(shape, axes)]
    if len(roomy) < 2:
        return roomy
    square = [axes for axes in roomy if shape[axes.index("h")] == shape[axes.index("w")]]
    separate = [axes for axes in roomy if unrelated(axes.index("n"))]
    if len(separate) == 1:
        return separate
    # Noise, or the frames of a film: habit decides, unless the shape speaks against it.
    height, width = (shape[usual.index(name)] for name in "hw")
    habit_fits = square != [other] and max(height, width) <= _LONGEST_PICTURE * min(height, width)
    return [usual] if habit_fits else roomy


def _has_room(shape: Sequence[int], axes: str) -> bool:
    return min(shape[axes.index("h")], shape[axes.index("w")]) >= _SMALLEST_SIDE


# Neighbouring pixels correlate by more than this, even when whitened; separate pictures by less.
_UNRELATED = 0.2
_LINE_LENGTH = 256
_LINES_PER_AXIS = 48


def _correlation(lines: Array, distance: int) -> float:
    """Return that of values `distance` apart along the first axis. Flat lines count as alike."""
    if len(lines) > 4:
        variance = lines.var(axis=0, ddof=1).mean()
    else:  # channels, perhaps: too few for a variance, and each with a level of its own
        lines = np.array([(plane - plane.mean()) / (plane.std() or 1) for plane in lines])
        variance = np.mean(lines**2)
    if not variance or len(lines) <= distance:
        return 1.0
    return float(1 - np.mean((lines[distance:] - lines[:-distance]) ** 2) / (2 * variance))
