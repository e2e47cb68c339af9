"""How a picture is stored: its type of number, and its channels."""

import numpy as np
from numpy.typing import DTypeLike

from bipviewer.core.arrays import Array

_USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)


def white_of(dtype: DTypeLike) -> float:
    """Return the value of white: the top of an 8-bit or 16-bit range, and otherwise 1."""
    dtype = np.dtype(dtype)
    return float(np.iinfo(dtype.name).max) if dtype.kind in "ui" and dtype.itemsize <= 2 else 1.0


def likely_white(picture: Array) -> float:
    """Return the type's white or, if the picture's values are mostly far beyond it, the largest."""
    colours, white = colours_of(picture), white_of(picture.dtype)
    if colours.dtype.kind == "f" and not (is_finite := np.isfinite(colours)).all():
        colours = colours[is_finite] if is_finite.any() else np.zeros(1)
    return float(colours.max()) if colours.mean(dtype=np.float64) > 2 * white else white


def usual_range(low: float, high: float) -> tuple[float, float]:
    """Return the narrowest range that pictures come in, such as 0–1 or 0–4095, around these."""
    if -1 <= low < 0 and high <= 1:
        return -1, 1
    if low < 0:
        return -np.inf, np.inf
    return 0, next((top for top in _USUAL_WHITES if high <= top), np.inf)


def as_dtype(values: Array, dtype: DTypeLike) -> Array:
    """Return `values` as `dtype`, rounded and kept in range if that holds whole numbers."""
    dtype = np.dtype(dtype)
    if dtype.kind in "ui":
        limits = np.iinfo(dtype.name)
        values = np.rint(values, dtype=np.promote_types(dtype, np.float32))
        values.clip(limits.min, limits.max, out=values)
    return values.astype(dtype, copy=False)


def colours_of(picture: Array) -> Array:
    """Return a view of a picture without its alpha, as H×W×1 or H×W×3."""
    planes = np.atleast_3d(picture)
    return planes[..., : 1 if planes.shape[2] < 3 else 3]
