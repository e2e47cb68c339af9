"""Outliers among the values of one picture, such as −9999 for "no data" or a sensor's hot pixel."""

import numpy as np

from bipviewer.core.arrays import Array

OUTLIER_GAP = 20  # an outlier lies this many times the others' range away from them
# The others must take several levels, or line art would count. This also rules 8 bits out.
_FEWEST_LEVELS = 14
_SAMPLED_VALUES = 4096


def describe_outlier(pixels: Array) -> str:
    """Return a few words on the picture's least or greatest value, if that lies far off."""
    stride = (1 + pixels.size // _SAMPLED_VALUES) | 1  # odd, to meet all columns of most pictures
    sample = pixels.flat[::stride]
    for extreme in (pixels.min(), pixels.max()):
        # The sample clears most pictures, without a look at every pixel.
        if _is_outlier(extreme, sample) and _is_outlier(extreme, pixels):
            others = pixels[pixels != extreme]
            return (
                f"it holds {extreme:g}, while all else lies from {others.min():g} to "
                f"{others.max():g}. If that marks missing data, inpaint those pixels first."
            )
    return ""


def without_outliers(values: Array) -> Array:
    """Return `values` with the median in place of a least or greatest that lies far off."""
    for extreme in (values.min(), values.max()):
        if _is_outlier(extreme, values):
            values = np.where(values == extreme, np.median(values[values != extreme]), values)
    return values


def _is_outlier(extreme: float, values: Array) -> bool:
    others = values[values != extreme]
    if not (others.size and np.isfinite(extreme)):
        return False
    low, high = float(others.min()), float(others.max())
    gap = max(low - float(extreme), float(extreme) - high)
    return (
        gap > OUTLIER_GAP * (high - low)
        and len(np.unique(others[:_SAMPLED_VALUES])) >= _FEWEST_LEVELS
    )
