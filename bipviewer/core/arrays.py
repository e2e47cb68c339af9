"""The array type, and small operations on rows that every method shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def unit_rows(rows: Array) -> Array:
    """Return `rows` scaled to unit length. Rows of zeros stay zero."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)


def squared_lengths(rows: Array) -> Array:
    """Return ‖row‖² for each row."""
    return np.einsum("ij,ij->i", rows, rows)


def random_features(count: int, n_dimensions: int, rng: np.random.Generator) -> Array:
    """Return `count` float32 rows of unit length that point anywhere."""
    return unit_rows(rng.standard_normal((count, n_dimensions), dtype=np.float32))


def sample_rows(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Return `count` distinct rows, or all of them if there are no more."""
    if len(rows) <= count:
        return rows
    return rows[rng.choice(len(rows), count, replace=False, shuffle=False)]
