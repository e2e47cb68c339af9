"""Orthogonal matching pursuit (OMP) for many samples, each with its own weights on the pixels.

References
----------
[1] Pati, Rezaiifar and Krishnaprasad (1993). Orthogonal matching pursuit: recursive function
    approximation with applications to wavelet decomposition.
[2] Rubinstein, Zibulevsky and Elad (2008). Efficient implementation of the K-SVD algorithm using
    batch orthogonal matching pursuit.
"""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel, subroutine


def orthogonal_matching_pursuit(
    x: Array, weights: Array, B: Array, max_active: int, tolerance: float, n_forced: int
) -> Array:
    """Return one sample's codes, adding features until Σᵢ wᵢ(x − cB)ᵢ² ≤ `tolerance` [1].

    The first `n_forced` features come first. After them, the next is the one most correlated
    with the residual. Each time, all active codes are fitted again by least squares.
    """
    x, B = x * np.sqrt(weights), B * np.sqrt(weights)
    c, residual = np.zeros(len(B)), x
    active: list[int] = []
    while len(active) < max_active and residual @ residual > tolerance:
        if len(active) < n_forced:
            active.append(len(active))
        else:
            correlations = B @ residual / np.linalg.norm(B, axis=1)
            active.append(int(np.abs(correlations).argmax()))
        c[active] = np.linalg.lstsq(B[active].T, x)[0]
        residual = x - c @ B
    return c


# The compiled kernels. Each computes what its twin above does.

# A feature with less squared length than this outside the chosen ones' span adds only rounding.
_DEPENDENT = np.float32(1e-4)
# So does a residual with less than this share of the sample's energy.
_ROUNDING = 1e-7


@subroutine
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


@subroutine
def _best_feature(
    correlations: Array, lengths: Array, remaining: Array, indices: Array, scores: Array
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
        index = indices[j]
        best = min(best, index if scores[j] == top else none)
    return int(best) if top > 0 else -1


@subroutine
def _solve_codes(projections: Array, chosen: Array, values: Array, count: int) -> None:
    """Turn `values` from steps along the orthogonal directions into codes of the features."""
    for k in range(count - 1, -1, -1):
        value = values[k]
        for later in range(k + 1, count):
            value -= projections[k, chosen[later]] * values[later]
        values[k] = value / projections[k, chosen[k]]


@kernel(twin=orthogonal_matching_pursuit)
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

    As in [2], it updates the correlations from the Gram matrix, and never forms a residual.
    `columns` is Bᵀ and `gram` is BBᵀ. The first `n_forced` features are always taken. Each row of
    `chosen` and `values` receives the features and their codes, and `approximations` receives cB;
    all three start at zero. No sample's result depends on the others, even in its rounding.
    The arrays of floats are all float32, or all float64.
    """
    n_components, n_dimensions = components.shape
    max_active = chosen.shape[1]
    size = max(n_components, n_dimensions)
    indices, scores = np.empty(size, np.int32), np.empty(n_components, np.int32)
    for j in range(size):
        indices[j] = j
    squares = columns * columns
    # Row k holds each feature's component along the k-th direction of Gram–Schmidt.
    projections = np.empty((max_active, n_components), X.dtype)
    correlations, lengths = np.empty(n_components, X.dtype), np.empty(n_components, X.dtype)
    remaining = np.empty(n_components, X.dtype)  # squared lengths outside the chosen span
    # Weighted products are the plain ones, less a share 1 − w of the few pixels with w ≠ 1.
    discounted, discounts = np.empty(n_dimensions, np.int32), np.empty(n_dimensions, X.dtype)
    amounts = np.empty(size, X.dtype)

    for sample in range(len(X)):
        energy, n_discounted = 0.0, 0
        for i in range(n_dimensions):
            amounts[i] = -weights[sample, i] * X[sample, i]
            energy -= amounts[i] * X[sample, i]
            discounted[n_discounted], discounts[n_discounted] = i, 1 - weights[sample, i]
            n_discounted += weights[sample, i] != 1
        tolerance = max(tolerances[sample], _ROUNDING * energy)
        if energy <= tolerance:
            continue
        for j in range(n_components):
            correlations[j], lengths[j] = 0, gram[j, j]
        _subtract_rows(correlations, columns, indices, amounts, n_dimensions)
        _subtract_rows(lengths, squares, discounted, discounts, n_discounted)
        for j in range(n_components):
            remaining[j] = lengths[j]

        count = 0
        while count < max_active and energy > tolerance:
            best = count
            if count >= n_forced:
                best = _best_feature(correlations, lengths, remaining, indices, scores)
            if best < 0:
                break
            row = projections[count]
            for j in range(n_components):
                row[j] = gram[best, j]
            for i in range(n_discounted):
                amounts[i] = discounts[i] * components[best, discounted[i]]
            _subtract_rows(row, columns, discounted, amounts, n_discounted)
            for k in range(count):
                amounts[k] = projections[k, best]
            _subtract_rows(row, projections, indices, amounts, count)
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
