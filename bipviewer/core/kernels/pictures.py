"""Loops over the pixels of a whole picture."""

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel


@kernel
def add_patches(patches: Array, corners: Array, sums: Array, totals: Array) -> None:
    """Add N×h×w×C `patches` to `sums`, and count in `totals` how many cover each pixel."""
    count, height, width, channels = patches.shape
    flat_patches = patches.reshape(count, height, width * channels)
    flat_sums = sums.reshape(len(sums), -1)
    for index in range(count):
        top, left = corners[index, 0], corners[index, 1]
        for y in range(height):
            for i in range(width * channels):
                flat_sums[top + y, left * channels + i] += flat_patches[index, y, i]
            for x in range(width):
                totals[top + y, left + x] += 1


@kernel
def relax(plane: Array, missing: Array) -> None:
    """Set each `missing` pixel, in turn, to the mean of its four neighbours."""
    height, width = plane.shape
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            if missing[y, x]:
                beside = plane[y, max(x - 1, 0)] + plane[y, min(x + 1, width - 1)]
                plane[y, x] = (plane[above, x] + plane[below, x] + beside) / 4
