"""Orthogonal matching pursuit for many samples, each with its own weights on the pixels."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel

# A feature with less squared length than this outside the chosen ones' span adds only rounding.
_DEPENDENT = np.float32(1e-4)
# So does a residual with less than this share of the sample's energy.
_ROUNDING = 1e-7


@kernel
def _subtract_rows(target: Array, rows: Array, which: Array, amounts: Array, count: int) -> None:
    """Subtract Σᵢ amountsᵢ·rows[whichᵢ] from `target`, four rows a time to spare the stores."""
    whole = count - count % 4
    for i in range(0, whole, 4):
        a, b, c, d = which[i], which[i + 1], which[i + 2], which[i + 3]
        p, q, r, s = amounts[i], amounts[i + 1], amounts[i + 2], amounts[i + 3]
        for j in range(len(target)):
            target[j] -= p * rows[a, j] + q * rows[b, j] + r * rows[c, j] + s * rows[d, j]
    for i in range(whole, count):
        a, p = which[i], amounts[i]
        for j in range(len(target)):
            target[j] -= p * rows[a, j]


@kernel
def _best_feature(
    correlations: Array, lengths: Array, remaining: Array, counting: Array, scores: Array
) -> int:
    """Return the usable feature with the largest correlation² / squared length, or −1.

    Gains are compared in float32. That hides float64's rounding, so of equal gains the first wins.
    """
    # Non-negative floats order like their bits, and integer maxima and minima vectorize.
    top = np.int32(0)
    for j in range(len(scores)):
        gain = correlations[j] * correlations[j] / max(lengths[j], _DEPENDENT)
        score = np.float32(gain if remaining[j] > _DEPENDENT else np.float32(0)).view(np.int32)
        scores[j] = score
        top = max(top, score)
    best = none = np.int32(len(scores))
    for j in range(len(scores)):
        index = counting[j]
        best = min(best, index if scores[j] == top else none)
    return int(best) if top > 0 else -1


@kernel
def _solve_codes(projections: Array, chosen: Array, values: Array, count: int) -> None:
    """Turn `values` from steps along the orthogonal directions into codes of the features."""
    for k in range(count - 1, -1, -1):
        value = values[k]
        for later in range(k + 1, count):
            value -= projections[k, chosen[later]] * values[later]
        values[k] = value / projections[k, chosen[k]]


@kernel
def pursue(
    X: Array,
    weights: Array,
    components: Array,
    columns: Array,
    gram: Array,
    tolerances: Array,
    n_forced: int,
    chosen: Array,
    values: Array,
    approximations: Array,
) -> None:
    """Add features to each row x of `X` until Σᵢ wᵢ(x − cB)ᵢ² is within its tolerance.

    `columns` is Bᵀ and `gram` is BBᵀ. The first `n_forced` features are always taken. Each row of
    `chosen` and `values` receives the features and their codes, and `approximations` receives cB;
    all three start at zero. No sample's result depends on the others, even in its rounding.
    The arrays of floats are all float32, or all float64.
    """
    n_components, n_dimensions = components.shape
    most = chosen.shape[1]
    size = max(n_components, n_dimensions)
    counting, scores = np.empty(size, np.int32), np.empty(n_components, np.int32)
    for j in range(size):
        counting[j] = j
    squares = columns * columns
    # Row k holds each feature's component along the k-th direction of Gram–Schmidt.
    projections = np.empty((most, n_components), X.dtype)
    correlations, lengths = np.empty(n_components, X.dtype), np.empty(n_components, X.dtype)
    remaining = np.empty(n_components, X.dtype)  # squared lengths outside the chosen span
    # Weighted products are the plain ones, less the doubt 1 − w of the few pixels that have any.
    doubtful, doubts = np.empty(n_dimensions, np.int32), np.empty(n_dimensions, X.dtype)
    amounts = np.empty(size, X.dtype)

    for sample in range(len(X)):
        energy, n_doubtful = 0.0, 0
        for i in range(n_dimensions):
            amounts[i] = -weights[sample, i] * X[sample, i]
            energy -= amounts[i] * X[sample, i]
            doubtful[n_doubtful], doubts[n_doubtful] = i, 1 - weights[sample, i]
            n_doubtful += weights[sample, i] != 1
        enough = max(tolerances[sample], _ROUNDING * energy)
        if energy <= enough:
            continue
        for j in range(n_components):
            correlations[j], lengths[j] = 0, gram[j, j]
        _subtract_rows(correlations, columns, counting, amounts, n_dimensions)
        _subtract_rows(lengths, squares, doubtful, doubts, n_doubtful)
        for j in range(n_components):
            remaining[j] = lengths[j]

        count = 0
        while count < most and energy > enough:
            best = count
            if count >= n_forced:
                best = _best_feature(correlations, lengths, remaining, counting, scores)
            if best < 0:
                break
            row = projections[count]
            for j in range(n_components):
                row[j] = gram[best, j]
            for i in range(n_doubtful):
                amounts[i] = doubts[i] * components[best, doubtful[i]]
            _subtract_rows(row, columns, doubtful, amounts, n_doubtful)
            for k in range(count):
                amounts[k] = projections[k, best]
            _subtract_rows(row, projections, counting, amounts, count)
            scale = np.float32(1) / np.sqrt(remaining[best])
            step = correlations[best] * scale
            for j in range(n_components):
                row[j] *= scale
                correlations[j] -= step * row[j]
                remaining[j] -= row[j] * row[j]
            remaining[best] = 0
            energy -= step * step
            chosen[sample, count], values[sample, count] = best, step
            count += 1

        _solve_codes(projections, chosen[sample], values[sample], count)
        for k in range(count):
            amounts[k] = -values[sample, k]
        _subtract_rows(approximations[sample], components, chosen[sample], amounts, count)
