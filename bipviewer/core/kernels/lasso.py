"""The lasso's loops: greedy coordinate descent, and an active set that finishes hard rows."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel
from bipviewer.core.kernels.lanes import LANES, clip, even_and_odd, lead, load, spread, store

# Moves this small beside the largest correlation are lost in float32's rounding.
_ROUNDING = np.float32(5e-7)
# A move must wait for the one before it. Rows that take turns fill each other's waits.
ROWS_AT_ONCE = 8


@kernel
def greedy_descent(
    coupling: Array,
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

    `coupling` is G with a zero diagonal, padded with zeros to whole lanes. `scratch` is as wide,
    with 2·`ROWS_AT_ONCE` rows of zeros. `codes` receives the result, and `slack` how far each row
    may still be from its optimality conditions. No row's result depends on another row.

    A pass finds the even and the odd coordinate that are furthest from those conditions, and they
    move in turn, the further first. An active code moves 1 + `overshoot` times as far, which
    descends for factors under 2.
    """
    n_samples, n_components = correlations.shape
    width = len(coupling)
    index_mask = np.int32(1)
    while index_mask < width - 1:
        index_mask = np.int32(2 * index_mask + 1)
    score_mask = np.int32(0x7FFFFFFF ^ index_mask)
    indices = np.empty(width, np.int32)
    for j in range(width):
        indices[j] = j
    # For each row at hand, `scratch` has z − c·coupling and, `held` further on, c·diag(G).
    held = ROWS_AT_ONCE * width
    leaders = np.empty((ROWS_AT_ONCE, 2), np.int32)
    changes = np.empty((ROWS_AT_ONCE, 2), np.float32)
    enough = np.empty(ROWS_AT_ONCE, np.float32)
    unfinished = np.empty(ROWS_AT_ONCE, np.uint32)

    for first in range(0, n_samples, ROWS_AT_ONCE):
        count = n_rows = min(ROWS_AT_ONCE, n_samples - first)
        for row in range(n_rows):
            unfinished[row] = row
            leaders[row, 0] = leaders[row, 1] = changes[row, 0] = changes[row, 1] = 0
            largest = np.float32(0)
            for j in range(n_components):
                z = scratch[row, j] = correlations[first + row, j]
                scratch[ROWS_AT_ONCE + row, j] = 0
                largest = max(largest, abs(z))
            slack[first + row] = enough[row] = max(tolerance, _ROUNDING * largest)

        for _ in range(max_passes):
            for place in range(count):
                row = unfinished[place]
                one, other = leaders[row, 0] & index_mask, leaders[row, 1] & index_mask
                one_change, other_change = spread(changes[row, 0]), spread(changes[row, 1])
                best = spread(np.int32(0))
                for j in range(0, width, LANES):
                    at = row * width + j
                    pulls = load(scratch, at) - one_change * load(coupling, one * width + j)
                    pulls = pulls - other_change * load(coupling, other * width + j)
                    store(scratch, at, pulls)
                    gaps = pulls - clip(pulls, spread(lower), spread(upper))
                    gaps = gaps - load(scratch, held + at)
                    best = lead(best, gaps, spread(score_mask), load(indices, j))
                pair = even_and_odd(best)
                leaders[row, 0], leaders[row, 1] = max(pair[0], pair[1]), min(pair[0], pair[1])

            left = 0
            for place in range(count):
                row, before, change = unfinished[place], np.uint32(0), np.float32(0)
                for turn in range(2):
                    k = np.uint32(leaders[row, turn] & index_mask)
                    pull = scratch[row, k] - change * coupling[before, k]
                    old = scratch[ROWS_AT_ONCE + row, k]
                    extra = overshoot if old != 0 else np.float32(0)
                    pull, reach = pull + extra * (pull - old), np.float32(1) + extra
                    new = pull - min(max(pull, reach * lower), reach * upper)
                    before, change = k, (new - old) * inverse_diagonal[k]
                    scratch[ROWS_AT_ONCE + row, k], changes[row, turn] = new, change
                gap = np.int32(leaders[row, 0] & score_mask)
                unfinished[left] = row
                left += gap.view(np.float32) > enough[row]
            if not (count := left):
                break

        for place in range(count):
            slack[first + unfinished[place]] = np.inf
        for row in range(n_rows):
            for j in range(n_components):
                codes[first + row, j] = scratch[ROWS_AT_ONCE + row, j] * inverse_diagonal[j]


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
