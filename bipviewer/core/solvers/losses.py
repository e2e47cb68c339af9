"""The two reconstruction losses, with the derivatives that inference and backpropagation need.

References
----------
Bradley and Bagnell (2008). Differentiable sparse coding.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from bipviewer.core.arrays import Array, squared_lengths
from bipviewer.core.kernels.kl import products_at_entries


class Hessians(NamedTuple):
    """Each row's second derivative on its codes, an M×M matrix that is never formed."""

    diagonals: Array
    times: Callable[[Array], Array]


class Loss:
    """A convex loss between the rows of `X` and their reconstructions, in the precision of `X`."""

    def __init__(self, X: Any, components: Array) -> None:
        self.X = X
        self.components = components.astype(X.dtype, copy=False)
        self._transposed = np.ascontiguousarray(self.components.T)

    def take(self, rows: Array | slice) -> Self:
        """Return the loss of some of the rows."""
        part = copy.copy(self)
        part.X = self.X[rows]
        return part

    def evaluate(self, codes: Array) -> tuple[Array, Array]:
        """Return each row's loss, and its gradient on the codes."""
        raise NotImplementedError

    def hessians(self, codes: Array) -> Hessians:
        """Return the second derivatives on the codes."""
        raise NotImplementedError

    def mixed_derivative(self, codes: Array, vectors: Array) -> Array:
        """Return the derivative on B of Σ v·∇loss over the rows, ∇ being on the codes."""
        raise NotImplementedError


class SquaredLoss(Loss):
    """‖x − cB‖², whose Hessian is 2BBᵀ."""

    def __init__(self, X: Array, components: Array) -> None:
        super().__init__(X, components)
        features = self.components
        doubled = self._doubled = 2 * self._transposed
        diagonal = 2 * squared_lengths(features)
        # With many features in few dimensions, the Hessian is cheaper left in its factors.
        if len(features) > 2 * X.shape[1]:
            self._hessians = Hessians(diagonal, lambda vectors: (vectors @ features) @ doubled)
        else:
            hessian = features @ doubled
            self._hessians = Hessians(diagonal, lambda vectors: vectors @ hessian)

    def evaluate(self, codes: Array) -> tuple[Array, Array]:
        errors = codes @ self.components - self.X
        return squared_lengths(errors), errors @ self._doubled

    def hessians(self, codes: Array) -> Hessians:
        return self._hessians

    def mixed_derivative(self, codes: Array, vectors: Array) -> Array:
        errors = codes @ self.components - self.X
        return 2 * (vectors.T @ errors + codes.T @ (vectors @ self.components))


class CountLoss(Loss):
    """Σ x·log(x/r) − x + r with r = wB and B > 0, whose Hessian is B·diag(x/r²)·Bᵀ.

    Only the entries of x that are not zero take any work.
    """

    def __init__(self, X: Any, components: Array) -> None:
        counts = csr_array(X, copy=True)
        counts.sum_duplicates()
        counts.eliminate_zeros()
        super().__init__(counts, components)
        self._totals = self.components.sum(axis=1)

    def ratios(self, codes: Array) -> csr_array:
        """Return x/r."""
        return self._like_counts(self.X.data / self._reconstruct(codes))

    def evaluate(self, codes: Array) -> tuple[Array, Array]:
        ratios = self.ratios(codes)
        at_counts = self._like_counts(self.X.data * (np.log(ratios.data) - 1)).sum(axis=1)
        return at_counts + codes @ self._totals, self._totals - ratios @ self._transposed

    def hessians(self, codes: Array) -> Hessians:
        weights = self._curvatures(codes)
        return Hessians(
            self._like_counts(weights) @ self._transposed**2,
            lambda vectors: self._weighted(vectors, weights) @ self._transposed,
        )

    def mixed_derivative(self, codes: Array, vectors: Array) -> Array:
        direct = vectors.sum(axis=0)[:, None] - vectors.T @ self.ratios(codes)
        return direct + codes.T @ self._weighted(vectors, self._curvatures(codes))

    def _curvatures(self, codes: Array) -> Array:
        reconstruction = self._reconstruct(codes)
        return self.X.data / reconstruction / reconstruction

    def _weighted(self, vectors: Array, weights: Array) -> csr_array:
        return self._like_counts(weights * self._reconstruct(vectors))

    def _reconstruct(self, codes: Array) -> Array:
        return products_at_entries(codes, self._transposed, self.X.indptr, self.X.indices)

    def _like_counts(self, entries: Array) -> csr_array:
        return csr_array((entries, self.X.indices, self.X.indptr), self.X.shape)
