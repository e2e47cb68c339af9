"""Codes on a map, under a penalty on the pools of their neighbours."""

import functools
import math

import numpy as np
from scipy import sparse

from bipviewer.core.arrays import Array, squared_lengths, working_unit

# √ε over λ. It rounds the root off where a whole pool is silent.
SOFTNESS = 0.01
_RELAXATION = 1.6
TURNS_BETWEEN_CHECKS = 8
_CODES_AT_ONCE = 2**17


@functools.lru_cache(maxsize=8)
def pool_means(sides: tuple[int, int], pool_size: int) -> sparse.csr_array:
    """Return the M×M matrix that takes the mean over the pool at each place of a torus."""
    offsets = np.arange(pool_size) - (pool_size - 1) // 2
    down, across = (
        sparse.csr_array(np.mean([np.roll(np.eye(side), k, axis=1) for k in offsets], axis=0))
        for side in sides
    )
    return sparse.kron(down, across, "csr").astype(np.float32)


def pooled_codes(
    X: Array,
    features: Array,
    means: sparse.csr_array,
    sparsity: float,
    tolerance: float,
    turns: int,
) -> tuple[Array, Array]:
    """Minimize ‖x − cB‖² + λ Σ √(`means` of c² + ε), in at most so many `turns`.

    Return the codes, and the largest entry of each row's gradient as a share of λ.
    """
    size = math.sqrt(squared_lengths(X).mean(dtype=np.float64) / X.shape[1])
    unit, real = working_unit(size or sparsity), np.result_type(X, np.float32)
    # Beyond these bounds the codes hardly change, and ε would not fit float32.
    sparsity = min(max(sparsity / unit, 1e-15), 1e15)
    splitting = _Splitting(features.astype(real), means, sparsity, size / unit)
    parts = np.array_split(X, min(len(X), 1 + len(X) * len(features) // _CODES_AT_ONCE))
    found = [splitting.solve((part / unit).T, tolerance, turns) for part in parts]
    codes, slack = (np.concatenate(each) for each in zip(*found, strict=True))
    return codes * unit, slack


class _Splitting:
    """ADMM, whose speed hardly depends on how alike the features are. Samples are columns."""

    def __init__(
        self, features: Array, means: sparse.csr_array, sparsity: float, size: float
    ) -> None:
        self._sparsity, self._features, real = sparsity, features, features.dtype
        self._means, self._spreads = means, means.T.tocsr()
        self._stiffness = min(max(sparsity / (size or 1), 1e-3), 30)  # ADMM's ρ
        exact = features.astype(np.float64)
        inverse = np.linalg.inv(exact @ exact.T + self._stiffness * np.eye(len(exact)))
        self._from_samples = (inverse @ exact).astype(real)
        self._from_codes = (self._stiffness * inverse).astype(real)

    def solve(self, samples: Array, tolerance: float, most_turns: int) -> tuple[Array, Array]:
        fits = codes = self._from_samples @ samples
        debts, unsolved = np.zeros_like(codes), np.arange(samples.shape[1])
        result, slack = np.empty_like(codes), np.empty(len(unsolved))
        weights = self._weights(codes)
        for turn in range(1, most_turns + 1):
            free = fits + self._from_codes @ (codes - debts) if turn > 1 else fits
            target = codes + _RELAXATION * (free - codes) + debts
            codes = target / (1 + weights / self._stiffness)
            debts, weights = target - codes, self._weights(codes)
            if turn % TURNS_BETWEEN_CHECKS:
                continue
            pulls = self._features @ (samples - self._features.T @ codes)
            result[:, unsolved] = codes
            slack[unsolved] = 2 * np.abs(weights * codes - pulls).max(axis=0) / self._sparsity
            if not (left := slack[unsolved] > tolerance).any():
                break
            unsolved = unsolved[left]
            samples, fits, codes, debts, weights = (
                each.compress(left, axis=1) for each in (samples, fits, codes, debts, weights)
            )
        return result.T, slack

    def _weights(self, codes: Array) -> Array:
        """Return the w for which Σ w·c² touches the penalty from above at these codes."""
        roots = np.sqrt(self._means @ (codes * codes) + (SOFTNESS * self._sparsity) ** 2)
        return self._spreads @ (self._sparsity / 2 / roots)
