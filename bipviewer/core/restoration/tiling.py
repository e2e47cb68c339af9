"""Cutting a picture into patches and averaging them back, one tile at a time."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.pictures import add_patches
from bipviewer.core.preprocessing import cut_patches
from bipviewer.core.progress import Progress

PatchSize = tuple[int, int]
Region = tuple[slice, slice]

TILE_SIDE = 512
_LARGE_PICTURE = 4_000_000
# Patches are made about this many numbers at a time, which keeps them in the processor's cache.
_BATCH_NUMBERS = 2**17


def patches_at(picture: Array, corners: Array, size: PatchSize) -> Array:
    """Return the patches of an H×W×C picture at `corners`, as float32 N×h×w×C."""
    rows = cut_patches(picture, corners, size).astype(np.float32, copy=False)
    return rows.reshape(len(corners), *size, picture.shape[2])


def sample_corners(picture: Array, size: PatchSize, count: int, rng: np.random.Generator) -> Array:
    """Return the corners of `count` distinct random patches, or of all if there are fewer."""
    rows, columns = np.subtract(picture.shape[:2], size) + 1
    chosen = rng.choice(rows * columns, min(count, rows * columns), replace=False)
    return np.column_stack(np.divmod(chosen, columns))


def overlapping_stride(shape: tuple[int, ...], size: PatchSize, share: float) -> PatchSize:
    """Return a step between patches of about `share` of their side, doubled in a large picture."""
    factor = 2 if shape[0] * shape[1] > _LARGE_PICTURE else 1
    rows, columns = (factor * max(1, round(share * side)) for side in size)
    return rows, columns


def bell(size: PatchSize) -> Array:
    """Return weights for a patch's pixels that fall from its middle, but never to zero."""
    rows, columns = (np.hanning(side + 2)[1:-1] for side in size)
    return np.outer(rows, columns)


def averaged_tiles(
    shape: tuple[int, ...],
    size: PatchSize,
    stride: PatchSize,
    make_patches: Callable[[Array], Array],
    progress: Progress,
    activity: str,
    touching: Array | None = None,
    window: Array | None = None,
) -> Iterator[tuple[Region, Array]]:
    """Yield each tile of an H×W×C picture: at each pixel, the mean of the patches that cover it.

    `make_patches` is given corners, N×2. With `touching`, it is only asked for patches that hold
    a marked pixel. Patches lie on one grid over the whole picture, and a tile takes all that
    reach it, in the same order. So the result does not depend on the tiling, even in its rounding.
    A `window`, h×w, weighs the pixels of each patch in the mean.
    """
    window = np.ones(size) if window is None else window
    tiles = list(itertools.product(*map(_spans, shape, size, stride)))
    batch_size = max(1, _BATCH_NUMBERS // (size[0] * size[1] * shape[2]))
    for index, ((rows, tops), (columns, lefts)) in enumerate(tiles):
        progress(index / len(tiles), activity)
        corners = np.stack(np.meshgrid(tops, lefts, indexing="ij"), axis=-1).reshape(-1, 2)
        origin, end = corners[0], corners[-1] + size
        if touching is not None:
            nearby = touching[origin[0] : end[0], origin[1] : end[1]]
            corners = corners[_any_within(nearby, corners - origin, size)]
        sums = np.zeros((*(end - origin), shape[2]))
        totals = np.zeros(end - origin)
        for start in range(0, len(corners), batch_size):
            batch = corners[start : start + batch_size]
            patches = np.ascontiguousarray(make_patches(batch))
            add_patches(patches, window, batch - origin, sums, totals)
            progress((index + (start + len(batch)) / len(corners)) / len(tiles), activity)
        inside = _shifted(rows, origin[0]), _shifted(columns, origin[1])
        totals[totals == 0] = 1
        yield (rows, columns), sums[inside] / totals[inside][..., None]


def _spans(length: int, size: int, stride: int) -> list[tuple[slice, Array]]:
    """Return each tile's pixels along one axis, with the starts of the patches that touch it."""
    starts = np.append(np.arange(0, length - size, stride), length - size)
    spans = (slice(first, min(first + TILE_SIDE, length)) for first in range(0, length, TILE_SIDE))
    return [(span, starts[(starts + size > span.start) & (starts < span.stop)]) for span in spans]


def _shifted(span: slice, origin: int) -> slice:
    return slice(span.start - origin, span.stop - origin)


def _any_within(marks: Array, corners: Array, size: PatchSize) -> Array:
    """Return whether the patch at each corner holds a marked pixel, from a summed-area table."""
    table = np.pad(marks, (1, 0)).cumsum(axis=0, dtype=np.int32).cumsum(axis=1)
    (top, left), (bottom, right) = corners.T, (corners + size).T
    return table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left] > 0
