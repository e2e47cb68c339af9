"""What an array's values say about its axes, where its shape says too little."""

import functools
import math

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.data.array_files import Variable

# Neighbouring pixels correlate by more than this, even when whitened; separate pictures by less.
_UNRELATED = 0.2
_LINE_LENGTH = 256
_LINES_PER_AXIS = 48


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
        return lines / (np.abs(lines).max() or 1)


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
