"""Codes by a rule that is quicker than the lasso, and minimizes nothing."""

import warnings

import numpy as np

from bipviewer.core.arrays import Array
from bipviewer.core.cores import ONE_AT_A_TIME
from bipviewer.core.errors import InputError
from bipviewer.core.solvers.pursuit import pursued_codes


def threshold_codes(X: Array, features: Array, sparsity: float, positive: bool) -> Array:
    """Return the projections, moved λ/2 towards 0. For orthonormal features that is the lasso."""
    projections = X @ features.T
    return projections - projections.clip(-np.inf if positive else -sparsity / 2, sparsity / 2)


def greedy_codes(
    X: Array, features: Array, n_active: int, positive: bool, tolerance: float | None = None
) -> Array:
    """Return the codes of orthogonal matching pursuit, with at most `n_active` in each row."""
    if positive:
        raise InputError("OMP has no positive codes. Choose another kind of codes, or signed ones.")
    # Our pursuit is quicker, but compares features at unit length and stops at float32's rounding.
    if X.dtype == np.float32 and np.allclose(np.linalg.norm(features, axis=1), 1, atol=1e-5):
        return pursued_codes(X, features, n_active, tolerance or 0)
    from sklearn.linear_model import orthogonal_mp

    most, atoms = min(n_active, *features.shape), features.T.astype(X.dtype)
    with ONE_AT_A_TIME, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Orthogonal matching pursuit ended")  # an exact fit
        codes = orthogonal_mp(atoms, X.T, n_nonzero_coefs=most, tol=tolerance)
    return codes.reshape(len(features), len(X)).T.astype(X.dtype)
