"""Penalties on the codes, each with the solver that finds the codes under it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bipviewer.core.arrays import Array, in_units
from bipviewer.core.errors import Problem, warn_of
from bipviewer.core.predictor import Predictor
from bipviewer.core.solvers import kl, lasso, pooled
from bipviewer.core.solvers.losses import SquaredLoss


class CodePenalty:
    """The term g(c) in ‖x − cB‖² + g(c). A new one needs only `values` and `codes`.

    The other methods let a solver stop early, where less exact codes will do.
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

    def quick_codes(self, X: Array, features: Array) -> Array:
        """Return codes that are exact enough to measure."""
        return self.codes(X, features)

    def trial_codes(self, X: Array, features: Array) -> Array:
        """Return codes that are exact enough to judge new features by."""
        return self.quick_codes(X, features)

    def training_codes(self, X: Array, features: Array, age: int) -> Array:
        """Return codes to learn from, `age` steps after the start or the last edit."""
        return self.trial_codes(X, features)


@dataclass(frozen=True)
class L1Penalty(CodePenalty):
    """λ‖c‖₁ + β‖c − g ⊙ tanh(Wx)‖² (Chen et al. 2010, §2). Without a predictor, β is 0."""

    sparsity: float
    positive: bool = False
    predictor: Predictor | None = None
    predictor_weight: float = 0.0

    @property
    def signed(self) -> bool:
        return not self.positive

    def values(self, codes: Array) -> Array:
        return self.sparsity * np.abs(codes).sum(axis=1)

    def codes(self, X: Array, features: Array) -> Array:
        return self.solve(X, features, lasso.EXACT_TOLERANCE)

    def quick_codes(self, X: Array, features: Array) -> Array:
        return self.solve(X, features, lasso.MEASURING_TOLERANCE)

    def trial_codes(self, X: Array, features: Array) -> Array:
        # The predictor knows nothing of new features. They are judged by small differences of the
        # objective, which rougher codes would drown.
        return L1Penalty(self.sparsity, self.positive).solve(X, features, tolerance=0.05)

    def training_codes(self, X: Array, features: Array, age: int) -> Array:
        # As the statistics grow steadier, the error of rough codes would come to set the limit.
        return self.solve(X, features, tolerance=max(0.02, min(0.15, 10 / (age + 1))))

    def solve(
        self, X: Array, features: Array, tolerance: float, inputs: Array | None = None
    ) -> Array:
        """Return the codes of `X`. The predictor sees `inputs`, if those are other rows."""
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

    def guesses(self, X: Array) -> Array | None:
        """Return the codes towards which the predictor draws those of `X`, if it does."""
        return self.predictor.codes(X) if self.predictor and self.predictor_weight else None


class NonNegativeCodes(CodePenalty):
    """No price, but c ≥ 0."""

    @property
    def signed(self) -> bool:
        return False

    def values(self, codes: Array) -> Array:
        return np.zeros(len(codes))

    def codes(self, X: Array, features: Array) -> Array:
        return lasso.lasso_codes(X, features, 0, positive=True)

    def quick_codes(self, X: Array, features: Array) -> Array:
        # With no λ to stop at, a tolerance only bounds the solver's moves.
        return lasso.lasso_codes(X, features, 0, tolerance=0.05, positive=True)


@dataclass(frozen=True)
class KLPenalty(CodePenalty):
    """λ·Σ [w·log(w/p) − w + p] (Bradley and Bagnell 2008), solved for the data over `unit`."""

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

    def codes(self, X: Array, features: Array) -> Array:
        return self.solve(X.astype(np.float64), features, kl.EXACT_TOLERANCE).astype(X.dtype)

    def quick_codes(self, X: Array, features: Array) -> Array:
        return self.solve(X, features, kl.MEASURING_TOLERANCE)

    def trial_codes(self, X: Array, features: Array) -> Array:
        codes = self.solve(X, features, kl.TRAINING_TOLERANCE)
        # As under L1, a sample with no active code teaches nothing.
        codes[np.abs(codes).max(axis=1) <= self.cutoff] = 0
        return codes

    def solve(self, X: Array, features: Array, tolerance: float) -> Array:
        """Return codes at which no entry of the objective's gradient exceeds `tolerance`·λ."""
        unit = self.unit
        prior = kl.KLPrior(self.prior.sparsity / unit, self.prior.mean / unit, self.signed)
        return kl.kl_codes(SquaredLoss(in_units(X, unit), features), prior, tolerance) * unit


@dataclass(frozen=True)
class PoolPenalty(CodePenalty):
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

    def codes(self, X: Array, features: Array) -> Array:
        tolerance = 1e-7 if X.dtype == np.float64 else 3e-4
        codes, slack = self._solve(X, features, tolerance, turns=3000)
        if short := np.count_nonzero(slack > 1e-3):
            finding = f"The codes of {short:,} of {len(X):,} rows are not optimal."
            advice = "Raise λ, or subtract any offset of the data."
            warn_of([Problem("solver-stopped-short", finding, advice)], "The pooled penalty")
        return codes

    def quick_codes(self, X: Array, features: Array) -> Array:
        return self._solve(X, features, tolerance=0.03, turns=48)[0]

    def close_codes(self, X: Array, features: Array) -> Array:
        """Return codes that are good enough to judge `quick_codes` by."""
        return self._solve(X, features, tolerance=1e-3, turns=400)[0]

    def trial_codes(self, X: Array, features: Array) -> Array:
        codes = self._solve(X, features, tolerance=np.inf, turns=pooled.TURNS_BETWEEN_CHECKS)[0]
        codes[np.abs(codes).max(axis=1) <= self.cutoff] = 0  # as under L1, these teach nothing
        return codes

    @property
    def _means(self) -> sparse.csr_array:
        return pooled.pool_means(self.sides, self.pool_size)

    def _solve(
        self, X: Array, features: Array, tolerance: float, turns: int
    ) -> tuple[Array, Array]:
        return pooled.pooled_codes(X, features, self._means, self.sparsity, tolerance, turns)
