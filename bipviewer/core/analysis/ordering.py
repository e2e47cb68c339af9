"""The orders in which a grid can show its features."""

from typing import TYPE_CHECKING

import numpy as np

from bipviewer.core.analysis.geometry import measure_geometry
from bipviewer.core.analysis.usage import measure_usage
from bipviewer.core.arrays import Array
from bipviewer.core.errors import InputError
from bipviewer.core.spaces import Shape

if TYPE_CHECKING:
    from bipviewer.core.learners.base import Learner

ORDERS = ("index", "usage", "size", "orientation", "frequency", "position")


def feature_order(
    learner: "Learner", by: str, *, shape: Shape | None = None, X: Array | None = None
) -> Array:
    """Return the indices of a fitted learner's features in one of `ORDERS`.

    "usage" starts with the most used on the rows of `X`. "size" starts with the smallest extent,
    "orientation" with the horizontal and "frequency" with the lowest, and "position" goes in
    reading order; these need `shape`.
    Features that have no such measure come last.
    """
    if by not in ORDERS:
        raise InputError(f"There is no order {by!r}. Choose from {', '.join(ORDERS)}.")
    if by == "index":
        return np.arange(len(learner.components_))
    if by == "usage":
        if X is None:
            raise InputError("Ordering by usage needs samples to encode.")
        return measure_usage(learner, X).ranking
    geometry = measure_geometry(learner.components_, shape)
    if by == "position":
        return np.lexsort((geometry.x, geometry.y.round()))
    return np.argsort(getattr(geometry, "extent" if by == "size" else by), kind="stable")
