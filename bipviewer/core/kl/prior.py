"""The KL prior, λ·Σ [w·log(w/p) − w + p], on non-negative or on signed codes."""

from dataclasses import dataclass

import numpy as np

from bipviewer.core.arrays import Array

# Log ratios are held within this while exponentiated, which keeps float32 finite and normal.
_LOG_LIMIT = 40


@dataclass(frozen=True)
class KLPrior:
    """The prior in terms of the log ratios θ = log(w/p), which are its gradient over λ.

    Signed codes are c = w⁺ − w⁻ on the features ±B. At the optimum w⁺w⁻ = p², so one θ serves
    both, and c = 2p·sinh θ.
    """

    sparsity: float
    mean: float
    signed: bool

    def codes_and_slopes(self, log_ratios: Array) -> tuple[Array, Array]:
        """Return the codes c, and dc/dθ = w⁺ + w⁻. The prior's curvature is λ over that."""
        ratios = np.exp(np.clip(log_ratios, -_LOG_LIMIT, _LOG_LIMIT))
        positive = self.mean * ratios
        if not self.signed:
            return positive, positive
        negative = self.mean / ratios
        return positive - negative, positive + negative

    def slopes(self, codes: Array) -> Array:
        """Return dc/dθ at `codes`."""
        return np.sqrt(codes * codes + 4 * self.mean**2) if self.signed else codes

    def log_ratios(self, codes: Array) -> Array:
        """Return θ for `codes`. Where a non-negative code would be below zero, it is very low."""
        if not self.signed:
            return np.log(np.maximum(codes / self.mean, np.finfo(codes.dtype).tiny))
        half = np.abs(codes) / (2 * self.mean)
        # This is arcsinh, which numpy computes ten times more slowly.
        return np.copysign(np.log(half + np.sqrt(half * half + 1)), codes)

    def penalties(self, log_ratios: Array, codes: Array, slopes: Array) -> Array:
        """Return the prior's value for each row."""
        at_rest = self.mean * (2 if self.signed else 1)
        return self.sparsity * (np.vecdot(codes, log_ratios) - (slopes - at_rest).sum(axis=1))
