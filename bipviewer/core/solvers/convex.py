"""The moves of convex coding, none of which raises its objective but for merging:

    mean over samples of [‖x − cB‖² + λ‖c‖₁]  +  μ Σⱼ √(mean over samples of cⱼ²)

That root is feature j's strength. Here codes have a row for each feature, M×N.
The last term is a group lasso, which switches whole features off. New ones are added greedily.

References
----------
Bradley and Bagnell (2009). Convex coding. Technical report CMU-RI-TR-09-22.
"""

from dataclasses import dataclass

import numpy as np

from bipviewer.core.arrays import Array, squared_lengths, unit_rows
from bipviewer.core.solvers.features import update_features
from bipviewer.core.solvers.lasso import lasso_codes

# Features with a larger cosine than this are near copies.
COPY_COSINE = 0.95
_CANDIDATES = 48
_POWER_ITERATIONS = 6
_BLOCK_SIZE = 32


def strengths_of(codes: Array) -> Array:
    """Return the root mean square of each feature's codes."""
    return np.sqrt(squared_lengths(codes) / codes.shape[1], dtype=np.float64)


def priced_codes(
    X: Array, features: Array, strengths: Array, sparsity: float, cost: float, tolerance: float
) -> Array:
    """Return the codes, N×M, of rows that each stand alone.

    μ·√m is the least of μ·(m/s + s)/2 over s, at s = √m. So given the strengths s, the penalty
    on the features is a ridge on each row's codes.
    """
    alive = strengths > 0
    used = features[alive]
    ridge = cost / (2 * strengths[alive])
    codes = np.zeros((len(X), len(features)), X.dtype)
    if len(used) and sparsity:
        codes[:, alive] = lasso_codes(X, used, sparsity, tolerance=tolerance, ridge=ridge)
    elif len(used):
        exact = used.astype(np.float64)
        solver = np.linalg.pinv(exact @ exact.T + np.diag(ridge), hermitian=True) @ exact
        codes[:, alive] = X @ solver.T.astype(X.dtype)
    return codes


@dataclass
class Factors:
    """Rows `X`, and the features and codes that describe them, with the weights λ and μ."""

    X: Array
    features: Array
    codes: Array
    sparsity: float
    cost: float

    def residuals(self) -> Array:
        """Return what the codes leave of the rows."""
        return self.X - self.codes.T @ self.features

    def objective(self, residuals: Array) -> float:
        """Return the objective, given those `residuals`."""
        error = squared_lengths(residuals).mean(dtype=np.float64)
        size = np.abs(self.codes).sum(dtype=np.float64) / len(self.X)
        return float(error + self.sparsity * size + self.cost * strengths_of(self.codes).sum())

    def refit(self) -> None:
        """Give every feature, and then its codes, their minimizers. Drop those left unused."""
        features, codes, count = self.features, self.codes, np.float32(len(self.X))
        update_features(features, codes @ codes.T / count, codes @ self.X / count, 0.0)
        gram = features @ features.T
        for start in range(0, len(codes), _BLOCK_SIZE):
            block = slice(start, start + _BLOCK_SIZE)
            moves = features[block] @ self.X.T - gram[block] @ codes
            for row, j in enumerate(range(len(codes))[block]):
                best = self._best_codes(moves[row] - gram[j, start:j] @ moves[:row] + codes[j])
                moves[row], codes[j] = best - codes[j], best
        self.keep(np.flatnonzero(codes.any(axis=1)))

    def merge(self) -> None:
        """Fold each near copy into a stronger feature, which takes over its codes."""
        order = np.argsort(-strengths_of(self.codes), kind="stable")
        cosines = np.triu(self.features[order] @ self.features[order].T, 1)
        kept = np.ones(len(order), bool)
        for strong, weak in np.argwhere(np.abs(cosines) > COPY_COSINE):
            if kept[order[strong]] and kept[order[weak]]:
                self.codes[order[strong]] += cosines[strong, weak] * self.codes[order[weak]]
                kept[order[weak]] = False
        self.keep(np.flatnonzero(kept))

    def turn_to_axes(self) -> None:
        """At λ = 0, describe the same by principal axes: no list of features is cheaper."""
        features, codes = self.features.astype(np.float64), self.codes.astype(np.float64)
        variances, rotation = np.linalg.eigh(codes @ codes.T)
        roots = (rotation * np.sqrt(variances.clip(0))).T @ features
        _, sizes, axes = np.linalg.svd(roots, full_matrices=False)
        self.features = axes[sizes > 1e-6 * sizes.max(initial=0)].astype(np.float32)
        self.codes = (self.features @ features.T @ codes).astype(np.float32)

    def keep(self, kept: Array) -> None:
        """Drop all but the features `kept`, in that order."""
        if not np.array_equal(kept, np.arange(len(self.features))):
            self.features, self.codes = self.features[kept], self.codes[kept]

    def search(self, residuals: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Return candidates for new features with their worths, from the highest down.

        The worth of feature b is twice the root mean square of soft-threshold(Rb, λ/2). If that
        is above μ, adding b lowers the objective. For λ > 0 this power iteration finds only local
        maxima.
        """
        energies = squared_lengths(residuals).astype(np.float64) + np.finfo(np.float64).tiny
        found = unit_rows(
            residuals[rng.choice(len(energies), _CANDIDATES, p=energies / energies.sum())]
        )
        for _ in range(_POWER_ITERATIONS):
            found = unit_rows(self._thresholded(found @ residuals.T) @ residuals)
        worths = 2 * strengths_of(self._thresholded(found @ residuals.T))
        worths[np.abs(found @ self.features.T).max(axis=1, initial=0) > COPY_COSINE] = 0
        order = np.argsort(-worths, kind="stable")
        return found[order], worths[order]

    def add(self, candidates: Array, residuals: Array, least_worth: float, most: int) -> int:
        """Add the candidates that are still worth enough after earlier ones. Return how many."""
        correlations, gram = candidates @ residuals.T, candidates @ candidates.T
        added: list[int] = []
        for k in range(len(candidates)):
            correlation = correlations[k] - gram[k, added] @ correlations[added]
            is_new = np.abs(gram[k, added]).max(initial=0) <= COPY_COSINE
            is_worthwhile = 2 * strengths_of(self._thresholded(correlation[None]))[0] > least_worth
            if is_new and is_worthwhile and len(added) < most:
                correlations[k] = self._best_codes(correlation)
                added.append(k)
        if added:
            self.features = np.vstack([self.features, candidates[added]])
            self.codes = np.vstack([self.codes, correlations[added]])
        return len(added)

    def _thresholded(self, correlations: Array) -> Array:
        return correlations - correlations.clip(-self.sparsity / 2, self.sparsity / 2)

    def _best_codes(self, correlations: Array) -> Array:
        """Return one feature's codes, given its products with what the others leave."""
        codes = self._thresholded(correlations)
        worth = 2 * float(np.sqrt(codes @ codes / len(codes)))
        return codes * (1 - self.cost / worth if worth > self.cost else 0)
