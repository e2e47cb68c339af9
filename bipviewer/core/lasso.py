"""Codes under the L1 prior."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.kernels.lasso import greedy_descent

# Tolerances are the largest move left to any code, as a share of λ.
TRAINING_TOLERANCE = 0.1
MEASURING_TOLERANCE = 3e-3
EXACT_TOLERANCE = 1e-5


def lasso_codes(
    X: Array,
    components: Array,
    sparsity: float,
    *,
    tolerance: float = EXACT_TOLERANCE,
    positive: bool = False,
) -> Array:
    """Return the float32 codes, N×M, that minimize ‖x − cB‖² + λ‖c‖₁ for each row x of `X`."""
    gram = components @ components.T
    return solve_lasso(gram, X @ components.T, sparsity, tolerance=tolerance, positive=positive)


def solve_lasso(
    gram: Array,
    correlations: Array,
    sparsity: float,
    *,
    tolerance: float = EXACT_TOLERANCE,
    positive: bool = False,
) -> Array:
    """Minimize cGcᵀ − 2c·z + λ‖c‖₁ for each row z of `correlations`; both arrays are used up."""
    coupling = np.ascontiguousarray(gram, dtype=np.float32)
    diagonal = coupling.diagonal()
    inverse_diagonal = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    np.fill_diagonal(coupling, 0)
    codes = np.zeros(correlations.shape, dtype=np.float32)
    greedy_descent(
        coupling,
        inverse_diagonal,
        np.ascontiguousarray(correlations, dtype=np.float32),
        np.float32(-np.inf if positive else -sparsity / 2),
        np.float32(sparsity / 2),
        np.float32(_relaxation(coupling, inverse_diagonal)),
        np.float32(tolerance * sparsity),
        _max_moves(len(coupling), tolerance),
        codes,
    )
    return codes


def _relaxation(coupling: Array, inverse_diagonal: Array) -> float:
    """Return how far to overshoot: not at all for orthogonal features, more for similar ones.

    The curve follows the quickest factors found for dictionaries of 10 to 500 features.
    """
    likeness = float(inverse_diagonal @ np.square(coupling) @ inverse_diagonal) / len(coupling)
    return 1 + 0.7 * likeness / (likeness + 0.8)


def _max_moves(n_components: int, tolerance: float) -> int:
    """Bound the work on a nearly singular problem, so that a training step stays short."""
    return int((n_components + 50) * max(2, tolerance**-0.5))
