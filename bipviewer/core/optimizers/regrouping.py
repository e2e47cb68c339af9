"""Merging and splitting parts, which multiplicative updates cannot do.

Those updates stall where one feature holds two parts while two others share one.
"""

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths, unit_rows
from bipviewer.core.priors.codes import NonNegativeCodes
from bipviewer.core.training import Batch

_LEAST_ENTRY = 0.1  # of a part's largest, for a pixel to belong to it
_LEAST_GAIN = 0.05  # of the error, so that a batch's luck moves nothing
_ROUNDING_ERROR = 1e-6  # of the rows' energy


def merge_parts(parts: Array, rows: Array, count: int) -> Array:
    """Return `count` unit parts, by adding up those that respond to `rows` most alike."""
    from sklearn.cluster import AgglomerativeClustering  # slow to import, and seldom needed

    responses = unit_rows(parts @ (rows - rows.mean(axis=0)).T)
    groups = AgglomerativeClustering(count).fit_predict(responses)
    in_order = groups[np.sort(np.unique(groups, return_index=True)[1])]
    return unit_rows((groups == in_order[:, None]) @ parts)


def regroup_parts(parts: Array, batch: Batch) -> Array:
    """Split the part that fits worst and merge the two most alike, if that lowers the error."""
    rows = batch.rows * np.sqrt(batch.weights, dtype=np.float64)[:, None]
    rows = (rows / (rows.max() or 1)).astype(np.float32)
    residuals = _residuals(rows, parts)
    error = squared_lengths(residuals).sum()
    members = parts > _LEAST_ENTRY * parts.max(axis=1, keepdims=True)
    worst = np.argmax(members @ squared_lengths(residuals.T))
    if error <= _ROUNDING_ERROR * squared_lengths(rows).sum():
        return parts
    # The halves are the pixels that err in opposite directions.
    sides = np.zeros(parts.shape[1], bool)
    direction = np.linalg.svd(residuals[:, members[worst]], full_matrices=False).Vh[0]
    sides[members[worst]] = direction > 0
    if (direction > 0).all() or not sides.any():
        return parts
    split = np.vstack([parts, parts[worst] * sides])
    split[worst] *= ~sides
    trial = merge_parts(unit_rows(split), batch.rows, len(parts))
    pays = squared_lengths(_residuals(rows, trial)).sum() < (1 - _LEAST_GAIN) * error
    return _in_old_places(trial, parts) if pays else parts


def _residuals(rows: Array, parts: Array) -> Array:
    return rows - NonNegativeCodes().quick_codes(rows, parts) @ parts


def _in_old_places(new: Array, old: Array) -> Array:
    """Order the `new` parts so that those that did not change stay where the user saw them."""
    from scipy.optimize import linear_sum_assignment  # slow to import

    return new[linear_sum_assignment(old @ new.T, maximize=True)[1]]
