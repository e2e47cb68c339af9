"""The squared loss ‖x − cB‖², with the derivatives that inference and backpropagation need."""

import copy
from typing import Self

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths
from bipviewer.core.kernels.kl import conjugate_gradient_step


# Bounds the work on a nearly singular system.
_STEPS_PER_DIGIT = 25


class SquaredLoss:
    """The loss of the rows of `X` under the features `components`, in the precision of `X`."""

    def __init__(self, X: Array, components: Array) -> None:
        self.X = X
        self.components = components.astype(X.dtype, copy=False)
        self._doubled = np.ascontiguousarray(2 * self.components.T)
        self._diagonal = 2 * squared_lengths(self.components)
        # With many features in few dimensions, the Hessian 2BBᵀ is cheaper left in its factors.
        factored = len(components) > 2 * X.shape[1]
        self._hessian = None if factored else self.components @ self._doubled

    def take(self, rows: Array | slice) -> Self:
        """Return the loss of some of the rows."""
        part = copy.copy(self)
        part.X = self.X[rows]
        return part

    def evaluate(self, codes: Array) -> tuple[Array, Array]:
        """Return each row's loss, and its gradient on the codes."""
        errors = codes @ self.components - self.X
        return squared_lengths(errors), errors @ self._doubled

    def solve(self, codes: Array, stiffness: Array, targets: Array, tolerance: float) -> Array:
        """Solve (2BBᵀ + diag(stiffness))v = target for each row, by conjugate gradients."""
        preconditioner = 1 / (self._diagonal + stiffness)
        solutions, residuals = np.zeros_like(targets), targets.copy()
        directions = residuals * preconditioner
        energies = np.vecdot(residuals, directions)
        first_energies = np.maximum(energies, np.finfo(energies.dtype).tiny)
        for _ in range(round(-_STEPS_PER_DIGIT * np.log10(tolerance))):
            products = self._times_hessian(directions)
            conjugate_gradient_step(
                products, stiffness, preconditioner, solutions, residuals, directions, energies
            )
            if np.mean(energies / first_energies) <= tolerance**2:
                break
        return solutions

    def mixed_derivative(self, codes: Array, vectors: Array) -> Array:
        """Return the derivative on B of Σ v·∇loss, the gradient being on the codes."""
        errors = codes @ self.components - self.X
        return 2 * (vectors.T @ errors + codes.T @ (vectors @ self.components))

    def _times_hessian(self, vectors: Array) -> Array:
        if self._hessian is None:
            return (vectors @ self.components) @ self._doubled
        return vectors @ self._hessian
