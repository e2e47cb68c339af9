"""Loops over the pixels of a whole picture."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel


@kernel
def add_patches(patches: Array, window: Array, corners: Array, sums: Array, totals: Array) -> None:
    """Add N×h×w×C `patches` to `sums` under the weights `window`, and the weights to `totals`."""
    count, height, width, channels = patches.shape
    for index in range(count):
        top, left = corners[index, 0], corners[index, 1]
        for y in range(height):
            for x in range(width):
                totals[top + y, left + x] += window[y, x]
            for channel in range(channels):
                for x in range(width):
                    sums[top + y, left + x, channel] += window[y, x] * patches[index, y, x, channel]


@kernel
def relax(plane: Array, missing: Array) -> None:
    """Set each `missing` pixel, in turn, to the mean of its four neighbours."""
    height, width = plane.shape
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            if missing[y, x]:
                # In float64, the order of the sum does not show in a float32 result.
                left, right = max(x - 1, 0), min(x + 1, width - 1)
                beside = np.float64(plane[y, left]) + np.float64(plane[y, right])
                upright = np.float64(plane[above, x]) + np.float64(plane[below, x])
                plane[y, x] = (beside + upright) / 4
