"""The inner loops of Newton's method under the KL prior, in float32 or float64.

References
----------
[1] Hestenes and Stiefel (1952). Methods of conjugate gradients for solving linear systems.
"""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel


def preconditioned_cg_step(
    H: Array, preconditioner: Array, solution: Array, residual: Array, direction: Array
) -> tuple[Array, Array, Array]:
    """Return the next solution v of Hv = b, residual b − Hv and direction [1].

    `preconditioner` is the diagonal of a matrix near H⁻¹.
    """
    squared_norm = residual @ (preconditioner * residual)
    step = squared_norm / (direction @ H @ direction)
    solution = solution + step * direction
    residual = residual - step * H @ direction
    beta = residual @ (preconditioner * residual) / squared_norm
    return solution, residual, preconditioner * residual + beta * direction


def shorter_newton_step(
    by_codes: Array, by_logs: Array, rising: Array, negligible: float, signed: bool
) -> Array:
    """Return the next log ratios θ, given those after Newton's step in the codes c, and in θ.

    In c the step overshoots zero and in θ it explodes, so each code takes the shorter of the two.
    Codes too small to matter, up to θ = `negligible`, are free to move in θ.
    """
    highest = np.maximum(by_codes, negligible)
    lowest = np.minimum(by_codes, -negligible if signed else -np.inf)
    return np.where(rising, np.minimum(by_logs, highest), np.maximum(by_logs, lowest))


def sampled_product(left: Array, right: Array, rows: Array, columns: Array) -> Array:
    """Return some entries of left·rightᵀ."""
    return (left @ right.T)[rows, columns]


# The compiled kernels. Each computes what its twin above does.


@kernel(twin=preconditioned_cg_step)
def conjugate_gradient_step(
    products: Array,
    prior_curvatures: Array,
    preconditioner: Array,
    solutions: Array,
    residuals: Array,
    directions: Array,
    squared_norms: Array,
) -> None:
    """Advance each row's solution of (H + diag(prior_curvatures))v = b by a step, in place.

    `products` holds H times `directions`, and is used up. `squared_norms` holds each residual's
    squared length under `preconditioner`.
    """
    n_rows, n_components = directions.shape
    number = directions.dtype.type
    for row in range(n_rows):
        curvature = number(0)
        for j in range(n_components):
            products[row, j] += prior_curvatures[row, j] * directions[row, j]
            curvature += products[row, j] * directions[row, j]
        if curvature <= 0 or squared_norms[row] <= 0:
            squared_norms[row] = 0
            continue
        step = squared_norms[row] / curvature
        squared_norm = number(0)
        for j in range(n_components):
            solutions[row, j] += step * directions[row, j]
            residuals[row, j] -= step * products[row, j]
            squared_norm += residuals[row, j] * residuals[row, j] * preconditioner[row, j]
        beta = squared_norm / squared_norms[row]
        for j in range(n_components):
            steepest = residuals[row, j] * preconditioner[row, j]
            directions[row, j] = steepest + beta * directions[row, j]
        squared_norms[row] = squared_norm


@kernel(twin=shorter_newton_step)
def move_log_ratios(
    log_ratios: Array, moves: Array, slopes: Array, linear: Array, negligible: float, signed: bool
) -> None:
    """Overwrite `linear`, the θ of c + `moves`, with the θ to try next."""
    n_rows, n_components = log_ratios.shape
    number = log_ratios.dtype.type
    high, low = number(negligible), number(-negligible if signed else -np.inf)
    for row in range(n_rows):
        for j in range(n_components):
            target = log_ratios[row, j] + moves[row, j] / slopes[row, j]
            rising = min(target, max(linear[row, j], high))
            falling = max(target, min(linear[row, j], low))
            linear[row, j] = rising if moves[row, j] > 0 else falling


@kernel(twin=sampled_product)
def products_at_entries(left: Array, right: Array, starts: Array, columns: Array) -> Array:
    """Return left·rightᵀ at the entries of a CSR matrix alone."""
    products = np.empty(len(columns), left.dtype)
    for row in range(len(left)):
        for entry in range(starts[row], starts[row + 1]):
            first, second = left[row], right[columns[entry]]
            total = left.dtype.type(0)
            for j in range(len(first)):
                total += first[j] * second[j]
            products[entry] = total
    return products
