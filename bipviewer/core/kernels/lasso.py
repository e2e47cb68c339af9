"""The lasso: greedy coordinate descent, and an active set method that finishes hard rows.

Half of ‖x − cB‖² + λ‖c‖₁ is ½·cGcᵀ − c·z + (λ/2)·‖c‖₁ plus a constant, with the Gram matrix
G = BBᵀ and the correlations z = xBᵀ. The thresholds are `upper` = λ/2 and `lower` = −λ/2. With
`lower` = −∞, no code is negative.

References
----------
[1] Li and Osher (2009). Coordinate descent optimization for l1 minimization with application to
    compressed sensing; a greedy algorithm.
[2] Lee, Battle, Raina and Ng (2007). Efficient sparse coding algorithms.
"""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel, subroutine
from bipviewer.core.kernels.lanes import (
    LANES,
    broadcast,
    clip,
    load,
    max_of_even_and_odd,
    max_with_index,
    store,
)


def greedy_coordinate_descent(
    G: Array, z: Array, lower: float, upper: float, tolerance: float
) -> Array:
    """Return one sample's codes. Always move the one that is furthest from its minimizer [1]."""
    c, diagonal = np.zeros_like(z), G.diagonal()
    while True:
        partial = z - c @ G + c * diagonal  # each feature's correlation with what the others leave
        best = (partial - partial.clip(lower, upper)) / diagonal  # soft thresholding
        violations = np.abs(best - c) * diagonal
        j = violations.argmax()
        if violations[j] <= tolerance:
            return c
        c[j] = best[j]


def feature_sign_search(G: Array, z: Array, lower: float, upper: float) -> Array:
    """Return one sample's exact codes, by an active set method like that of [2].

    Once the signs of the codes are known, the L1 norm is linear and the minimizer solves a linear
    system. So the search is for the signs.
    """
    c, signs = np.zeros_like(z), np.zeros_like(z)
    while True:
        active, target = signs != 0, np.zeros_like(z)
        target[active] = np.linalg.solve(G[active][:, active], (z - upper * signs)[active])
        crossing = np.flatnonzero(target * signs < 0)
        if len(crossing):  # go until the first code reaches zero, which then leaves
            steps = c[crossing] / (c - target)[crossing]
            c += steps.min() * (target - c)
            leaving = crossing[steps.argmin()]
            c[leaving] = signs[leaving] = 0
            continue
        c = target
        correlations = np.where(active, 0, z - c @ G)
        violations = np.maximum(correlations - upper, lower - correlations)
        entering = violations.argmax()
        if violations[entering] <= 0:
            return c
        signs[entering] = np.sign(correlations[entering])


# The compiled kernels. Each computes what its twin above does.

# Moves this small beside the largest correlation are lost in float32's rounding.
_ROUNDING = np.float32(5e-7)
# A move depends on the one before it. Interleaving independent rows keeps the processor busy.
ROWS_AT_ONCE = 8


@kernel(twin=greedy_coordinate_descent)
def greedy_descent(
    off_diagonal: Array,
    inverse_diagonal: Array,
    correlations: Array,
    lower: np.float32,
    upper: np.float32,
    overshoot: np.float32,
    tolerance: np.float32,
    max_passes: int,
    scratch: Array,
    codes: Array,
    slack: Array,
) -> None:
    """Minimize ½·cGcᵀ − c·z + upper·Σc₊ − lower·Σc₋ for each row z of `correlations`.

    `off_diagonal` is G with a zero diagonal, padded with zeros to whole lanes. `scratch` is as
    wide, with 2·`ROWS_AT_ONCE` rows of zeros. `codes` receives the result, and `slack` how far each
    row may still be from its optimality conditions. No row's result depends on another row.

    A pass finds the even and the odd coordinate that are furthest from those conditions, and they
    move in turn, the further first. An active code moves 1 + `overshoot` times as far, which
    descends for factors under 2.
    """
    n_samples, n_components = correlations.shape
    width = len(off_diagonal)
    # For `max_with_index`, an integer has a violation in its high bits and an index in its low.
    index_mask = np.int32(1)
    while index_mask < width - 1:
        index_mask = np.int32(2 * index_mask + 1)
    score_mask = np.int32(0x7FFFFFFF ^ index_mask)
    indices = np.empty(width, np.int32)
    for j in range(width):
        indices[j] = j
    # For each row at hand, `scratch` has the partial correlations z − c·off_diagonal and,
    # `codes_offset` further on, the scaled codes c·diag(G).
    codes_offset = ROWS_AT_ONCE * width
    worst = np.empty((ROWS_AT_ONCE, 2), np.int32)
    changes = np.empty((ROWS_AT_ONCE, 2), np.float32)
    row_tolerance = np.empty(ROWS_AT_ONCE, np.float32)
    unfinished = np.empty(ROWS_AT_ONCE, np.uint32)

    for first in range(0, n_samples, ROWS_AT_ONCE):
        n_rows = min(ROWS_AT_ONCE, n_samples - first)
        count = n_rows  # of the unfinished ones
        for row in range(n_rows):
            unfinished[row] = row
            worst[row, 0] = worst[row, 1] = changes[row, 0] = changes[row, 1] = 0
            largest = np.float32(0)
            for j in range(n_components):
                z = scratch[row, j] = correlations[first + row, j]
                scratch[ROWS_AT_ONCE + row, j] = 0
                largest = max(largest, abs(z))
            slack[first + row] = row_tolerance[row] = max(tolerance, _ROUNDING * largest)

        for _ in range(max_passes):
            # Apply each row's last two moves to its correlations, and find its next two.
            for place in range(count):
                row = unfinished[place]
                one, other = worst[row, 0] & index_mask, worst[row, 1] & index_mask
                one_change, other_change = broadcast(changes[row, 0]), broadcast(changes[row, 1])
                best = broadcast(np.int32(0))
                for j in range(0, width, LANES):
                    at = row * width + j
                    partial = load(scratch, at) - one_change * load(off_diagonal, one * width + j)
                    partial = partial - other_change * load(off_diagonal, other * width + j)
                    store(scratch, at, partial)
                    violations = partial - clip(partial, broadcast(lower), broadcast(upper))
                    violations = violations - load(scratch, codes_offset + at)
                    best = max_with_index(best, violations, broadcast(score_mask), load(indices, j))
                pair = max_of_even_and_odd(best)
                worst[row, 0], worst[row, 1] = max(pair[0], pair[1]), min(pair[0], pair[1])

            # Make those moves, and keep the rows that are not yet within their tolerance.
            left = 0
            for place in range(count):
                row = unfinished[place]
                previous, change = np.uint32(0), np.float32(0)
                for turn in range(2):
                    k = np.uint32(worst[row, turn] & index_mask)
                    correlation = scratch[row, k] - change * off_diagonal[previous, k]
                    old = scratch[ROWS_AT_ONCE + row, k]
                    extra = overshoot if old != 0 else np.float32(0)
                    correlation = correlation + extra * (correlation - old)
                    relaxation = np.float32(1) + extra
                    new = correlation - min(
                        max(correlation, relaxation * lower), relaxation * upper
                    )
                    previous, change = k, (new - old) * inverse_diagonal[k]
                    scratch[ROWS_AT_ONCE + row, k], changes[row, turn] = new, change
                violation = np.int32(worst[row, 0] & score_mask)
                unfinished[left] = row
                left += violation.view(np.float32) > row_tolerance[row]
            count = left
            if count == 0:
                break

        for place in range(count):
            slack[first + unfinished[place]] = np.inf
        for row in range(n_rows):
            for j in range(n_components):
                codes[first + row, j] = scratch[ROWS_AT_ONCE + row, j] * inverse_diagonal[j]


# Keeps the factor regular when a feature enters that the active ones already span. The solution
# then runs far along their null direction, and the first code that meets zero leaves.
_RIDGE = 1e-11
# A violation this small beside the largest correlation is float64's rounding.
_FLOAT64_ROUNDING = 1e-13


@kernel(twin=feature_sign_search)
def active_set_descent(
    gram: Array,
    correlations: Array,
    lower: float,
    upper: float,
    max_changes: int,
    codes: Array,
    solved: Array,
) -> None:
    """Finish the float64 `codes` of `greedy_descent`'s problem, and note which are `solved`.

    It starts from `codes`, and keeps a Cholesky factor up to date as features enter and leave.
    """
    n_samples, n_components = codes.shape
    factor = np.empty((n_components, n_components))  # Cholesky's, of the active features' Gram
    active = np.empty(n_components, np.int64)
    signs = np.empty(n_components)
    targets = np.empty(n_components)
    partial = np.empty(n_components)
    for sample in range(n_samples):
        code, z = codes[sample], correlations[sample]
        count, row_tolerance = 0, 1e-7 * upper
        for j in range(n_components):
            row_tolerance = max(row_tolerance, _FLOAT64_ROUNDING * abs(z[j]))
            if code[j] != 0:
                active[count], signs[j] = j, np.sign(code[j])
                _cholesky_append(factor, gram, active, count)
                count += 1

        solved[sample] = False
        for _ in range(max_changes):
            for k in range(count):
                targets[k] = z[active[k]] - signs[active[k]] * upper
            _cholesky_solve(factor, count, targets)
            step, blocking = 1.0, -1
            for k in range(count):
                j = active[k]
                if targets[k] * signs[j] < 0 and code[j] / (code[j] - targets[k]) < step:
                    step, blocking = code[j] / (code[j] - targets[k]), k
            for k in range(count):
                code[active[k]] += step * (targets[k] - code[active[k]])
            if blocking >= 0:
                code[active[blocking]] = 0
                _cholesky_delete(factor, active, count, blocking)
                count -= 1
                continue

            for j in range(n_components):
                partial[j] = z[j]
            for k in range(count):
                for j in range(n_components):
                    partial[j] -= code[active[k]] * gram[active[k], j]
            for k in range(count):
                partial[active[k]] = 0
            strongest, entering = row_tolerance, -1
            for j in range(n_components):
                excess = max(partial[j] - upper, lower - partial[j])
                if excess > strongest:
                    strongest, entering = excess, j
            if entering < 0:
                solved[sample] = True
                break
            active[count], signs[entering] = entering, np.sign(partial[entering])
            _cholesky_append(factor, gram, active, count)
            count += 1


@subroutine
def _cholesky_append(factor: Array, gram: Array, active: Array, row: int) -> None:
    """Add the row of feature `active[row]` to the lower triangular `factor`."""
    j = active[row]
    rest = gram[j, j] * (1 + _RIDGE)
    for k in range(row):
        value = gram[j, active[k]]
        for i in range(k):
            value -= factor[row, i] * factor[k, i]
        factor[row, k] = value / factor[k, k]
        rest -= factor[row, k] ** 2
    factor[row, row] = np.sqrt(max(rest, _RIDGE * gram[j, j]))


@subroutine
def _cholesky_delete(factor: Array, active: Array, count: int, row: int) -> None:
    """Delete a row, and rotate the columns so that the factor is triangular again."""
    for k in range(row, count - 1):
        active[k] = active[k + 1]
        for i in range(k + 2):
            factor[k, i] = factor[k + 1, i]
    for k in range(row, count - 1):
        length = np.hypot(factor[k, k], factor[k, k + 1])
        cosine, sine = factor[k, k] / length, factor[k, k + 1] / length
        for i in range(k, count - 1):
            left, right = factor[i, k], factor[i, k + 1]
            factor[i, k] = cosine * left + sine * right
            factor[i, k + 1] = cosine * right - sine * left


@subroutine
def _cholesky_solve(factor: Array, count: int, values: Array) -> None:
    """Replace the first `count` of `values` v with (LLᵀ)⁻¹v, where L is `factor`."""
    for k in range(count):
        value = values[k]
        for i in range(k):
            value -= factor[k, i] * values[i]
        values[k] = value / factor[k, k]
    for k in range(count - 1, -1, -1):
        value = values[k] = values[k] / factor[k, k]
        for i in range(k):
            values[i] -= factor[k, i] * value
