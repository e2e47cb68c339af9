"""Features that are alike, within a run and between runs."""

import numpy as np

from bipviewer.core.arrays import Array, unit_rows
from bipviewer.core.errors import InputError

DUPLICATE_SIMILARITY = 0.95


def closest_matches(components: Array, others: Array) -> tuple[Array, Array]:
    """Return for each feature the index of the most alike of `others`, and their cosine.

    The sign is free, so a cosine of −1 is a perfect match with black and white exchanged.
    """
    if components.shape[1] != others.shape[1]:
        raise InputError(
            f"Features of {components.shape[1]} and of {others.shape[1]} entries cannot be matched."
        )
    cosines = unit_rows(components) @ unit_rows(others).T
    closest = np.abs(cosines).argmax(axis=1)
    return closest, cosines[np.arange(len(cosines)), closest]


def find_duplicates(components: Array, *, signed: bool = True) -> Array:
    """Return for each feature the index of another with a cosine of 0.95 or more, or else −1.

    Where codes are `signed`, a feature's negative is a duplicate too.
    """
    features = unit_rows(components)
    cosines = features @ features.T
    np.fill_diagonal(cosines, 0)
    likeness = np.abs(cosines) if signed else cosines
    return np.where(likeness.max(axis=1) >= DUPLICATE_SIMILARITY, likeness.argmax(axis=1), -1)
