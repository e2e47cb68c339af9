"""How a picture is stored: its type of number, and its channels."""

import numpy as np
from numpy.typing import DTypeLike

from bipviewer.core.arrays import Array

_USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_OVERSHOOT = 4 / 3  # how far noise that was not clipped may lift values above white
# Floats whose values reach so far are taken to run from 0 to 1.
_LOWEST_UNIT_FLOAT, _HIGHEST_UNIT_FLOAT = 1 / 16, 4
_SAMPLED_SIDE = 1024


def white_of(dtype: DTypeLike) -> float:
    """Return the value of white: the top of an 8-bit or 16-bit range, and otherwise 1."""
    dtype = np.dtype(dtype)
    return float(np.iinfo(dtype.name).max) if dtype.kind in "ui" and dtype.itemsize <= 2 else 1.0


def likely_white(*pictures: Array) -> float:
    """Return the white that the values of pictures of one type suggest.

    A 16-bit file often holds 10, 12 or 14 bits, and floats often run to 255. So this is the lowest
    usual white that holds the values. Floats that fit none have their highest value as white.
    """
    dtype = pictures[0].dtype
    white, top = white_of(dtype), max(map(_top_value, pictures))
    if dtype.itemsize == 1 or top == 0:
        return white
    if dtype.kind == "f" and top <= _HIGHEST_UNIT_FLOAT:
        return white if top >= _LOWEST_UNIT_FLOAT else top
    usual = next((each for each in _USUAL_WHITES[1:] if top <= _OVERSHOOT * each), top)
    return float(min(usual, white) if dtype.kind in "ui" and dtype.itemsize == 2 else usual)


def _top_value(picture: Array) -> float:
    """Return the largest magnitude, leaving out a few hot pixels and marks of missing data."""
    rows, columns = (1 + side // _SAMPLED_SIDE for side in picture.shape[:2])
    values = np.abs(colours_of(picture)[::rows, ::columns], dtype=np.float64)
    values = values[np.isfinite(values) & (values > 0)]
    return float(np.quantile(values, 0.999, method="lower")) if values.size else 0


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
