"""Features that were learned elsewhere, or saved earlier."""

import dataclasses
import math
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bipviewer.core.arrays import Array, unit_rows
from bipviewer.core.preprocessing import peak
from bipviewer.data.faults import MAX_DICTIONARY_VALUES, FileError, by, reading
from bipviewer.data.formats.array_files import Variable, choose_variable, variables_of
from bipviewer.data.formats.axes import (
    as_pictures,
    ask_for_axes,
    checked_axes,
    picture_axes,
    possible_axes,
    unflattens,
)
from bipviewer.data.formats.picture_files import first_bytes
from bipviewer.data.formats.pixels import Shape, check_finite
from bipviewer.data.paths import ARRAY_SUFFIXES
from bipviewer.data.settings import DictionarySettings, Layout


class Dictionary(NamedTuple):
    """Upright features of unit length, as float32 rows in (y, x, channel) order."""

    components: Array
    shape: Shape


def read_dictionary(
    path: str | os.PathLike[str],
    settings: DictionarySettings | None = None,
    likely_shape: Shape | None = None,
) -> Dictionary:
    """Read features from an .npy, .npz or .mat file, or raise `InputError`.

    `likely_shape`, the shape of the data at hand, settles what the file leaves open. Whatever
    stays open raises `AmbiguityError`, which names the knob of `settings` to set.
    """
    path, layout = Path(path), (settings or DictionarySettings()).layout
    with reading(path):
        first_bytes(path)
        if path.suffix.lower() not in ARRAY_SUFFIXES:
            raise FileError("a dictionary must be an .npy, .npz or .mat file")
        variables = variables_of(path)
        ours = {"components", "shape"} <= variables.keys() and layout.variable in ("", "components")
        usual = ("components", "components_")
        variable = variables["components"] if ours else choose_variable(variables, layout, usual)
        if math.prod(variable.shape) > MAX_DICTIONARY_VALUES:
            raise FileError(
                f"its {by(variable.shape)} values are over the limit of {MAX_DICTIONARY_VALUES:,}"
            )
        values = variable.read().astype(np.float64)
        check_finite(values)
        if not values.any():
            raise FileError("all of its features are zero")
        values /= peak(values)
        if ours:
            features = _our_own(values, variables["shape"], layout)
        else:
            features = _foreign(values, variable, layout, likely_shape)
        count, height, width, channels = features.shape
        if channels not in (1, 3):
            raise FileError(f"its features have {channels} channels, not 1 or 3")
        rows = unit_rows(features.reshape(count, -1))
        return Dictionary(np.ascontiguousarray(rows, np.float32), (height, width, channels))


def read_offset(path: str | os.PathLike[str], n_dimensions: int) -> Array | float:
    """Return b of x ≈ b + cB, which our exported arrays hold beside their features, or else 0."""
    with reading(Path(path)):
        variables = variables_of(Path(path))
        if not {"components", "offset"} <= variables.keys():
            return 0
        if math.prod(variables["offset"].shape) != n_dimensions:
            raise FileError(f"its offset does not have {n_dimensions:,} values, as its features do")
        offset = variables["offset"].read().ravel()
        check_finite(offset)
        return offset


def _our_own(values: Array, shape: Variable, layout: Layout) -> Array:
    """Our files hold a feature in each row, row by row, even when they are for MATLAB."""
    sides = tuple(int(side) for side in shape.read().ravel())
    if len(sides) not in (2, 3):
        raise FileError("its features are not pictures")
    return as_pictures(values, "nd", dataclasses.replace(layout, image_shape=sides), False)


def _foreign(values: Array, variable: Variable, layout: Layout, likely: Shape | None) -> Array:
    possible = [axes for axes in possible_axes(values.shape) if "n" in axes]
    if layout.axes != "auto":
        axes = checked_axes(values.shape, layout, possible)
    elif values.ndim == 2:
        axes = _matrix_axes(values, layout, likely)
    elif (axes := picture_axes(variable, layout)) not in possible:
        raise ask_for_axes(values.shape, layout, possible)
    if likely and "d" in axes and not layout.image_shape:
        length = values.shape[axes.index("d")]
        if length == math.prod(likely):
            layout = dataclasses.replace(layout, image_shape=likely)
    return as_pictures(values, axes, layout, variable.is_matlab)


def _matrix_axes(values: Array, layout: Layout, likely: Shape | None) -> str:
    """Tell features in rows from features in columns, by the first clue that separates them."""
    choices = ("nd", "dn")
    pixel_axis = {axes: axes.index("d") for axes in choices}
    length = {axes: values.shape[axis] for axes, axis in pixel_axis.items()}
    clues = (
        [a for a in choices if layout.image_shape and unflattens(length[a], layout)],
        [a for a in choices if _have_equal_lengths(values, pixel_axis[a])],
        [a for a in choices if likely and length[a] == math.prod(likely)],
        [a for a in choices if unflattens(length[a], layout)],
    )
    for fitting in clues:
        if len(fitting) == 1:
            return fitting[0]
    raise ask_for_axes(values.shape, layout, choices)


def _have_equal_lengths(values: Array, axis: int) -> bool:
    lengths = np.linalg.norm(values, axis=axis)
    return bool(np.allclose(lengths[lengths > 0], lengths.max(), rtol=0.01))
