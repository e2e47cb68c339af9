"""The inner loops of Newton's method under the KL prior, in float32 or float64."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.compiler import kernel


@kernel
def conjugate_gradient_step(
    products: Array,
    stiffness: Array,
    preconditioner: Array,
    solutions: Array,
    residuals: Array,
    directions: Array,
    energies: Array,
) -> None:
    """Advance each row's solution of (H + diag(stiffness))v = b by one step, in place.

    `products` holds H times `directions`, and is used up. `energies` holds each residual's
    squared length under `preconditioner`.
    """
    n_rows, n_components = directions.shape
    number = directions.dtype.type
    for row in range(n_rows):
        curvature = number(0)
        for j in range(n_components):
            products[row, j] += stiffness[row, j] * directions[row, j]
            curvature += products[row, j] * directions[row, j]
        if curvature <= 0 or energies[row] <= 0:
            energies[row] = 0
            continue
        length = energies[row] / curvature
        energy = number(0)
        for j in range(n_components):
            solutions[row, j] += length * directions[row, j]
            residuals[row, j] -= length * products[row, j]
            energy += residuals[row, j] * residuals[row, j] * preconditioner[row, j]
        kept = energy / energies[row]
        for j in range(n_components):
            steepest = residuals[row, j] * preconditioner[row, j]
            directions[row, j] = steepest + kept * directions[row, j]
        energies[row] = energy


@kernel
def move_log_ratios(
    log_ratios: Array, moves: Array, slopes: Array, linear: Array, free: float, signed: bool
) -> None:
    """Overwrite `linear`, the θ of c + `moves`, with the θ to try next.

    A Newton step can be taken in c or in θ. In c it overshoots zero and in θ it explodes, so each
    code takes the shorter of the two. Codes too small to matter, up to θ = `free`, move in θ.
    """
    n_rows, n_components = log_ratios.shape
    number = log_ratios.dtype.type
    high, low = number(free), number(-free if signed else -np.inf)
    for row in range(n_rows):
        for j in range(n_components):
            target = log_ratios[row, j] + moves[row, j] / slopes[row, j]
            rising = min(target, max(linear[row, j], high))
            falling = max(target, min(linear[row, j], low))
            linear[row, j] = rising if moves[row, j] > 0 else falling


@kernel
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
