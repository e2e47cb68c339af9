"""Penalties on the codes, each with the solver that finds the codes under it.

References
----------
[1] Kavukcuoglu, Ranzato and LeCun (2008). Fast inference in sparse coding algorithms with
    applications to object recognition.
[2] Bradley and Bagnell (2008). Differentiable sparse coding.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bipviewer.core.arrays import Array, in_units
from bipviewer.core.errors import Problem, warn_of
from bipviewer.core.predictor import Predictor
from bipviewer.core.solvers import kl, lasso, pooled
from bipviewer.core.solvers.losses import SquaredLoss
from bipviewer.core.solvers.tolerances import CLOSE_TOLERANCE, EXACT_TOLERANCE, MEASURING_TOLERANCE


class CodePenalty:
    """The term g(c) in ‖x − cB‖² + g(c). A new one needs only `values` and `codes`.

    One whose solver can stop early also has `solve`, which training and measuring call.
    """

    @property
    def signed(self) -> bool:
        """Whether a code can be negative."""
        return True

    @property
    def cutoff(self) -> float:
        """The magnitude up to which a code counts as inactive. Above 0, codes are dense."""
        return 0.0

    def values(self, codes: Array) -> Array:
        """Return g(c) for each row of `codes`."""
        raise NotImplementedError

    def codes(self, X: Array, features: Array) -> Array:
        """Return the codes, N×M, that minimize the objective."""
        raise NotImplementedError

    def solve(self, X: Array, features: Array, tolerance: float) -> Array:
        """Return codes that are at least as exact as one of `solvers/tolerances.py` asks."""
        return self.codes(X, features)

    def without_predictor(self) -> "CodePenalty":
        """Return the penalty without any term that was learned for the present features."""
        return self


class IterativePenalty(CodePenalty):
    """A penalty that implements `solve`. Its exact codes are those at the lowest tolerance."""

    def codes(self, X: Array, features: Array) -> Array:
        return self.solve(X, features, EXACT_TOLERANCE)

    def solve(self, X: Array, features: Array, tolerance: float) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class L1Penalty(IterativePenalty):
    """λ‖c‖₁ + β‖c − g ⊙ tanh(Wx)‖² [1]. Without a predictor, β is 0.

    The codes minimize both terms. `values` leaves the second out, as the reported objective does.
    """

    sparsity: float
    positive: bool = False
    predictor: Predictor | None = None
    predictor_weight: float = 0.0

    @property
    def signed(self) -> bool:
        return not self.positive

    def values(self, codes: Array) -> Array:
        return self.sparsity * np.abs(codes).sum(axis=1)

    def solve(
        self, X: Array, features: Array, tolerance: float, inputs: Array | None = None
    ) -> Array:
        """Return the codes of `X`. The predictor sees `inputs`, if those are other rows."""
        if tolerance <= CLOSE_TOLERANCE:  # for the lasso, the optimum costs little more
            tolerance = EXACT_TOLERANCE
        guesses = self.guesses(X if inputs is None else inputs)
        return lasso.lasso_codes(
            X,
            features,
            self.sparsity,
            tolerance=tolerance,
            positive=self.positive,
            guesses=guesses,
            coupling=self.predictor_weight,
        )

    def without_predictor(self) -> "L1Penalty":
        return L1Penalty(self.sparsity, self.positive)

    def guesses(self, X: Array) -> Array | None:
        """Return the codes towards which the predictor draws those of `X`, if it does."""
        return self.predictor.codes(X) if self.predictor and self.predictor_weight else None


class NonNegativeCodes(IterativePenalty):
    """No price, but c ≥ 0."""

    @property
    def signed(self) -> bool:
        return False

    def values(self, codes: Array) -> Array:
        return np.zeros(len(codes))

    def solve(self, X: Array, features: Array, tolerance: float) -> Array:
        if tolerance <= CLOSE_TOLERANCE:
            return lasso.lasso_codes(X, features, 0, positive=True)
        # With no λ to be a share of, a tolerance only bounds the solver's moves.
        return lasso.lasso_codes(X, features, 0, tolerance=0.05, positive=True)


@dataclass(frozen=True)
class KLPenalty(IterativePenalty):
    """λ·Σ [w·log(w/p) − w + p] [2], solved for the data over `unit`."""

    prior: kl.KLPrior
    unit: float = 1.0

    @property
    def signed(self) -> bool:
        return self.prior.signed

    @property
    def cutoff(self) -> float:
        return self.prior.sparsity / 10  # smaller codes follow the prior far more than the input

    def values(self, codes: Array) -> Array:
        return self.prior.penalties(self.prior.log_ratios(codes), codes, self.prior.slopes(codes))

    def solve(self, X: Array, features: Array, tolerance: float) -> Array:
        if tolerance <= EXACT_TOLERANCE:
            return self.newton(X.astype(np.float64), features, kl.EXACT_TOLERANCE).astype(X.dtype)
        if tolerance <= CLOSE_TOLERANCE:
            return self.newton(X.astype(np.float64), features, CLOSE_TOLERANCE)
        if tolerance <= MEASURING_TOLERANCE:
            return self.newton(X, features, kl.MEASURING_TOLERANCE)
        return _zero_inactive_rows(self.newton(X, features, kl.TRAINING_TOLERANCE), self.cutoff)

    def newton(self, X: Array, features: Array, tolerance: float) -> Array:
        """Return codes at which no entry of the objective's gradient exceeds `tolerance`·λ."""
        unit = self.unit
        prior = kl.KLPrior(self.prior.sparsity / unit, self.prior.mean / unit, self.signed)
        return kl.kl_codes(SquaredLoss(in_units(X, unit), features), prior, tolerance) * unit


@dataclass(frozen=True)
class PoolPenalty(IterativePenalty):
    """λ Σ over pools of [√(mean of c² in the pool + ε) − √ε], with ε = (λ/100)²."""

    sparsity: float
    sides: tuple[int, int]
    pool_size: int

    @property
    def cutoff(self) -> float:
        return self.sparsity / 10  # no code is exactly zero

    def pool(self, codes: Array) -> Array:
        """Return the root mean square of the codes in each pool."""
        squares = np.square(codes.T, dtype=np.float64)
        return np.sqrt(self._means @ squares).T.astype(codes.dtype)

    def values(self, codes: Array) -> Array:
        floor = pooled.SOFTNESS * self.sparsity
        return self.sparsity * (np.hypot(self.pool(codes), floor) - floor).sum(axis=1)

    def solve(self, X: Array, features: Array, tolerance: float) -> Array:
        if tolerance <= EXACT_TOLERANCE:
            return self._exact_codes(X, features)
        if tolerance <= CLOSE_TOLERANCE:
            return self._admm(X, features, tolerance=1e-3, turns=400)[0]
        if tolerance <= MEASURING_TOLERANCE:
            return self._admm(X, features, tolerance=0.03, turns=48)[0]
        codes = self._admm(X, features, tolerance=np.inf, turns=pooled.TURNS_BETWEEN_CHECKS)[0]
        return _zero_inactive_rows(codes, self.cutoff)

    def _exact_codes(self, X: Array, features: Array) -> Array:
        tolerance = 1e-7 if X.dtype == np.float64 else 3e-4
        codes, slack = self._admm(X, features, tolerance, turns=3000)
        unsolved = np.count_nonzero(slack > 1e-3)
        if unsolved:
            finding = f"The codes of {unsolved:,} of {len(X):,} rows are not optimal."
            advice = "Raise λ, or subtract any offset of the data."
            warn_of([Problem("solver-stopped-short", finding, advice)], "The pooled penalty")
        return codes

    @property
    def _means(self) -> sparse.csr_array:
        return pooled.pool_means(self.sides, self.pool_size)

    def _admm(self, X: Array, features: Array, tolerance: float, turns: int) -> tuple[Array, Array]:
        return pooled.pooled_codes(X, features, self._means, self.sparsity, tolerance, turns)


def _zero_inactive_rows(codes: Array, cutoff: float) -> Array:
    """Clear the dense codes of samples with no active one, so that they teach nothing, as in L1."""
    codes[np.abs(codes).max(axis=1) <= cutoff] = 0
    return codes
