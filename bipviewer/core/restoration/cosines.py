"""Features that need no learning."""

import numpy as np

from bipviewer.core.arrays import Array, unit_rows
from bipviewer.core.restoration.tiling import PatchSize


def cosines(size: PatchSize, count: int, spacing: float = 1.0) -> Array:
    """Return the count² − 1 slowest plane cosines that are not flat, as M×h×w×1.

    At a `spacing` of 1 they are those of the cosine transform; below 1 they are overcomplete.
    """
    rows, columns = (_waves(side, min(count, round(side / spacing)), spacing) for side in size)
    return unit_rows(np.kron(rows, columns))[1:].reshape(-1, *size, 1)


def _waves(side: int, count: int, spacing: float) -> Array:
    waves = np.cos(np.pi * spacing / side * np.outer(np.arange(count), np.arange(side) + 0.5))
    waves[1:] -= waves[1:].mean(axis=1, keepdims=True)
    return waves
