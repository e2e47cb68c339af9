"""Greedy coordinate descent for many lasso problems that share one Gram matrix."""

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

    `coupling` is G with a zero diagonal. `codes` starts at zero and receives the result, and
    `correlations` is used up. Each move takes the coordinate that would move most. An active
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

    for sample in range(n_samples):
        moved, change, enough = np.uint32(0), np.float32(0), tolerance
        for move in range(max_moves):
            best = np.int32(0)
            for j in range(n_components):
                z = correlations[sample, j] - change * coupling[moved, j]
                correlations[sample, j] = z
                step = (z - min(max(z, lower), upper)) * inverse_diagonal[j] - codes[sample, j]
                score = np.int32(np.float32(step).view(np.int32) & score_mask)
                best = max(best, np.int32(score | indices[j]))
            moved = np.uint32(best & index_mask)
            z = correlations[sample, moved]
            target = (z - min(max(z, lower), upper)) * inverse_diagonal[moved]
            code = codes[sample, moved]
            if move == 0:
                enough = max(tolerance, _ROUNDING * abs(z))
                slack[sample] = np.inf
            if abs(target - code) <= enough:
                codes[sample, moved], slack[sample] = target, enough
                break
            beyond = code + relaxation * (target - code)
            if code != 0 and beyond * target > 0:  # never across zero, where the penalty bends
                target = beyond
            codes[sample, moved], change = target, target - code
