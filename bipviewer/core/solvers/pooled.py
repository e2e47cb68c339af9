"""Codes on a map, under a penalty on the pools of their neighbours [1].

The solver is ADMM [2]. It keeps two copies of the codes, one that fits the samples and one that
meets the penalty, and a dual variable that draws them together.

References
----------
[1] Kavukcuoglu, Ranzato, Fergus and LeCun (2009). Learning invariant features through topographic
    filter maps.
[2] Boyd, Parikh, Chu, Peleato and Eckstein (2011). Distributed optimization and statistical
    learning via the alternating direction method of multipliers.
"""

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
    """Minimize ‖x − cB‖² + λ Σ √(`means` of c² + ε), in at most `turns` iterations.

    Return the codes, and the largest entry of each row's gradient as a share of λ.
    """
    size = math.sqrt(squared_lengths(X).mean(dtype=np.float64) / X.shape[1])
    unit, real = working_unit(size or sparsity), np.result_type(X, np.float32)
    # Beyond these bounds the codes hardly change, and ε would not fit float32.
    sparsity = min(max(sparsity / unit, 1e-15), 1e15)
    admm = _ADMM(features.astype(real), means, sparsity, size / unit)
    parts = np.array_split(X, min(len(X), 1 + len(X) * len(features) // _CODES_AT_ONCE))
    found = [admm.solve((part / unit).T, tolerance, turns) for part in parts]
    codes, slack = (np.concatenate(each) for each in zip(*found, strict=True))
    return codes * unit, slack


class _ADMM:
    """ADMM, whose speed hardly depends on how alike the features are. Samples are columns."""

    def __init__(
        self, features: Array, means: sparse.csr_array, sparsity: float, size: float
    ) -> None:
        real = features.dtype
        self._sparsity, self._features = sparsity, features
        self._means, self._means_transposed = means, means.T.tocsr()
        self._rho = min(max(sparsity / (size or 1), 1e-3), 30)
        exact = features.astype(np.float64)
        inverse = np.linalg.inv(exact @ exact.T + self._rho * np.eye(len(exact)))
        self._from_samples = (inverse @ exact).astype(real)
        self._from_codes = (self._rho * inverse).astype(real)

    def solve(self, samples: Array, tolerance: float, max_iterations: int) -> tuple[Array, Array]:
        fits = codes = self._from_samples @ samples
        duals, unsolved = np.zeros_like(codes), np.arange(samples.shape[1])
        result, slack = np.empty_like(codes), np.empty(len(unsolved))
        weights = self._weights(codes)
        for iteration in range(1, max_iterations + 1):
            fitting = fits + self._from_codes @ (codes - duals) if iteration > 1 else fits
            target = codes + _RELAXATION * (fitting - codes) + duals
            codes = target / (1 + weights / self._rho)
            duals, weights = target - codes, self._weights(codes)
            if iteration % TURNS_BETWEEN_CHECKS != 0:
                continue
            correlations = self._features @ (samples - self._features.T @ codes)
            result[:, unsolved] = codes
            slack[unsolved] = (
                2 * np.abs(weights * codes - correlations).max(axis=0) / self._sparsity
            )
            left = slack[unsolved] > tolerance
            if not left.any():
                break
            unsolved = unsolved[left]
            samples, fits, codes, duals, weights = (
                each.compress(left, axis=1) for each in (samples, fits, codes, duals, weights)
            )
        return result.T, slack

    def _weights(self, codes: Array) -> Array:
        """Return the w for which Σ w·c² touches the penalty from above at these codes."""
        roots = np.sqrt(self._means @ (codes * codes) + (SOFTNESS * self._sparsity) ** 2)
        return self._means_transposed @ (self._sparsity / 2 / roots)
