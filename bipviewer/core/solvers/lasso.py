"""Codes under the L1 prior."""

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.errors import Problem, warn_of
from bipviewer.core.kernels.lasso import active_set_descent, greedy_descent

# Tolerances are the largest move left to any code, as a share of λ.
TRAINING_TOLERANCE = 0.1
MEASURING_TOLERANCE = 3e-3
EXACT_TOLERANCE = 1e-5
# Where float32 cannot resolve moves of this share of λ, exact codes are finished in float64.
_COARSEST_MOVE = 1e-4


def lasso_codes(
    X: Array,
    components: Array,
    sparsity: float,
    *,
    tolerance: float = EXACT_TOLERANCE,
    positive: bool = False,
    guesses: Array | None = None,
    coupling: float = 0.0,
    ridge: Array | None = None,
) -> Array:
    """Return the codes, N×M, that minimize ‖x − cB‖² + λ‖c‖₁ + coupling·‖c − guess‖².

    A `ridge` adds Σⱼ ridgeⱼ·cⱼ².
    Above `EXACT_TOLERANCE` the work is bounded. At it, the result is the optimum or comes with a
    `ConvergenceWarning`. Those of float64 rows are then float64, and as exact; others float32.
    """
    if tolerance <= MEASURING_TOLERANCE and guesses is None and ridge is None:
        # Copies of a feature, such as dots on one pixel, would share its code by chance.
        distinct = _distinct_features(components, positive)
        if len(distinct) < len(components):
            few = lasso_codes(
                X, components[distinct], sparsity, tolerance=tolerance, positive=positive
            )
            codes = np.zeros((len(X), len(components)), few.dtype)
            codes[:, distinct] = few
            return codes

    def quadratic(rows: Array | slice, features: Array) -> tuple[Array, Array]:
        gram, correlations = features @ features.T, X[rows] @ features.T
        if guesses is not None:
            gram[np.diag_indices_from(gram)] += coupling
            correlations += coupling * guesses[rows]
        if ridge is not None:
            gram[np.diag_indices_from(gram)] += ridge
        return gram, correlations

    codes, slack = _descend(*quadratic(slice(None), components), sparsity, tolerance, positive)
    short = (slack > _COARSEST_MOVE * sparsity) | (X.dtype == np.float64)
    if tolerance <= EXACT_TOLERANCE and short.any():
        codes = codes.astype(np.result_type(X, codes))
        problem = quadratic(short, components.astype(np.float64))
        codes[short] = _finish(*problem, codes[short].astype(np.float64), sparsity, positive)
    return codes


def _distinct_features(components: Array, positive: bool) -> list[int]:
    """Return the first of each set of equal features. Under signed codes, −b equals b."""
    if not positive:
        peaks = np.abs(components).argmax(axis=1, keepdims=True)
        components = components * np.sign(np.take_along_axis(components, peaks, axis=1))
    firsts: dict[bytes, int] = {}
    for index, feature in enumerate(components + 0.0):  # which turns −0 into 0
        firsts.setdefault(feature.tobytes(), index)
    return list(firsts.values())


def _descend(
    gram: Array, correlations: Array, sparsity: float, tolerance: float, positive: bool
) -> tuple[Array, Array]:
    """Return float32 codes, and how far each row's may still have to move."""
    coupling = np.ascontiguousarray(gram, dtype=np.float32)
    diagonal = coupling.diagonal()
    inverse_diagonal = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    np.fill_diagonal(coupling, 0)
    codes, slack = np.empty(correlations.shape, np.float32), np.empty(len(correlations))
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
        slack,
    )
    return codes, slack


def _finish(
    gram: Array, correlations: Array, codes: Array, sparsity: float, positive: bool
) -> Array:
    """Take float64 `codes` the rest of the way to the optimum."""
    lower, solved = -np.inf if positive else -sparsity / 2, np.empty(len(codes), bool)
    active_set_descent(gram, correlations, lower, sparsity / 2, _max_changes(gram), codes, solved)
    _warn_unless(solved)
    return codes


def _warn_unless(solved: Array) -> None:
    if not solved.all():
        finding = f"The codes of {np.sum(~solved):,} of {len(solved):,} hard rows are not optimal."
        advice = "Raise λ, or scale the data to zero mean and unit variance."
        warn_of([Problem("solver-stopped-short", finding, advice)], "The lasso")


def _max_changes(gram: Array) -> int:
    """Bound the changes of an active set, which rounding can send in circles."""
    return 20 * len(gram) + 100


def _relaxation(coupling: Array, inverse_diagonal: Array) -> float:
    """Return how far to overshoot: not at all for orthogonal features, more for similar ones.

    The curve follows the quickest factors found for dictionaries of 10 to 500 features.
    """
    likeness = float(inverse_diagonal @ np.square(coupling) @ inverse_diagonal) / len(coupling)
    return 1 + 0.7 * likeness / (likeness + 0.8)


def _max_moves(n_components: int, tolerance: float) -> int:
    """Bound the work on a nearly singular problem, so that a training step stays short."""
    return int((n_components + 50) * max(2, tolerance**-0.5))
