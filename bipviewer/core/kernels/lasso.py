"""The lasso's loops: greedy coordinate descent, and an active set that finishes hard rows."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel

# Moves this small beside the largest correlation are lost in float32's rounding.
_ROUNDING = np.float32(5e-7)


@kernel
def greedy_descent(
    coupling: Array,
    inverse_diagonal: Array,
    correlations: Array,
    lower: np.float32,
    upper: np.float32,
    relaxation: np.float32,
    tolerance: np.float32,
    max_moves: int,
    codes: Array,
    slack: Array,
) -> None:
    """Minimize ½·cGcᵀ − c·z + upper·Σc₊ − lower·Σc₋ for each row z of `correlations`.

    `coupling` is G with a zero diagonal. `codes` receives the result.
    Each move takes the coordinate that would move most. An active
    code moves `relaxation` times as far as its minimizer, which descends for factors under 2.
    `slack` receives how far each row's codes may still have to move.
    """
    n_samples, n_components = correlations.shape
    # Non-negative floats order like their bits. With the coordinate's index in the low bits,
    # the arg-max is an integer max, which vectorizes together with the update.
    index_mask = np.int32(1)
    while index_mask < n_components - 1:
        index_mask = np.int32(2 * index_mask + 1)
    score_mask = np.int32(0x7FFFFFFF ^ index_mask)
    # Reading the index from an array keeps the loop in 32-bit lanes.
    indices = np.empty(n_components, np.int32)
    for j in range(n_components):
        indices[j] = j
    # The row at hand is copied, since these arrays are aligned as the vector units like them.
    pulls, row = np.empty(n_components, np.float32), np.empty(n_components, np.float32)

    for sample in range(n_samples):
        for j in range(n_components):
            pulls[j], row[j] = correlations[sample, j], 0
        moved, change, enough = np.uint32(0), np.float32(0), tolerance
        for move in range(max_moves):
            best = np.int32(0)
            for j in range(n_components):
                z = pulls[j] - change * coupling[moved, j]
                pulls[j] = z
                step = (z - min(max(z, lower), upper)) * inverse_diagonal[j] - row[j]
                score = np.int32(np.float32(step).view(np.int32) & score_mask)
                best = max(best, np.int32(score | indices[j]))
            moved = np.uint32(best & index_mask)
            z, code = pulls[moved], row[moved]
            target = (z - min(max(z, lower), upper)) * inverse_diagonal[moved]
            if move == 0:
                enough = max(tolerance, _ROUNDING * abs(z))
                slack[sample] = np.inf
            if abs(target - code) <= enough:
                row[moved], slack[sample] = target, enough
                break
            beyond = code + relaxation * (target - code)
            # Never across zero, where the penalty bends. A product of tiny codes would underflow.
            if code != 0 and beyond * np.sign(target) > 0:
                target = beyond
            row[moved], change = target, target - code
        for j in range(n_components):
            codes[sample, j] = row[j]


# Keeps the factor regular when a feature enters that the active ones already span. The solution
# then runs far along their null direction, and the first code that meets zero leaves.
_RIDGE = 1e-11
# A pull this small beside the largest correlation is float64's rounding.
_FLOAT64_ROUNDING = 1e-13


@kernel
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

    This is Lawson and Hanson's method with signs: solve for the active codes, go as far as their
    signs allow, and let in the feature with the strongest pull once nothing blocks the way.
    """
    n_samples, n_components = codes.shape
    factor = np.empty((n_components, n_components))  # Cholesky's, of the active features' Gram
    active = np.empty(n_components, np.int64)
    signs = np.empty(n_components)
    targets = np.empty(n_components)
    pulls = np.empty(n_components)
    for sample in range(n_samples):
        code, z = codes[sample], correlations[sample]
        count, enough = 0, 1e-7 * upper
        for j in range(n_components):
            enough = max(enough, _FLOAT64_ROUNDING * abs(z[j]))
            if code[j] != 0:
                active[count], signs[j] = j, np.sign(code[j])
                _extend(factor, gram, active, count)
                count += 1

        solved[sample] = False
        for _ in range(max_changes):
            for k in range(count):
                targets[k] = z[active[k]] - signs[active[k]] * upper
            _solve(factor, count, targets)
            reach, blocking = 1.0, -1
            for k in range(count):
                j = active[k]
                if targets[k] * signs[j] < 0 and code[j] / (code[j] - targets[k]) < reach:
                    reach, blocking = code[j] / (code[j] - targets[k]), k
            for k in range(count):
                code[active[k]] += reach * (targets[k] - code[active[k]])
            if blocking >= 0:
                code[active[blocking]] = 0
                _remove(factor, active, count, blocking)
                count -= 1
                continue

            for j in range(n_components):
                pulls[j] = z[j]
            for k in range(count):
                for j in range(n_components):
                    pulls[j] -= code[active[k]] * gram[active[k], j]
            for k in range(count):
                pulls[active[k]] = 0
            strongest, entering = enough, -1
            for j in range(n_components):
                excess = max(pulls[j] - upper, lower - pulls[j])
                if excess > strongest:
                    strongest, entering = excess, j
            if entering < 0:
                solved[sample] = True
                break
            active[count], signs[entering] = entering, np.sign(pulls[entering])
            _extend(factor, gram, active, count)
            count += 1


@kernel
def _extend(factor: Array, gram: Array, active: Array, row: int) -> None:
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


@kernel
def _remove(factor: Array, active: Array, count: int, row: int) -> None:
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


@kernel
def _solve(factor: Array, count: int, values: Array) -> None:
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
