"""The optional predictor of a method with L1 codes, and the choice between the encoders."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from bipviewer.core.arrays import Array
from bipviewer.core.errors import DivergenceError, InputError
from bipviewer.core.knobs import KnobValue
from bipviewer.core.optimizers.online import EVERY_FEATURE, statistics_weight
from bipviewer.core.predictor import Network, Predictor, improve_predictor, thresholded_projections
from bipviewer.core.priors.codes import L1Penalty
from bipviewer.core.solvers.lasso import threshold_codes
from bipviewer.core.solvers.pursuit import greedy_codes
from bipviewer.core.training import Batch

_SLOWEST_RATE = 0.1
# The rows of a larger predictor take turns to learn, which keeps a step short.
_ENTRIES_A_STEP = 300_000


class FeedForwardMixin:
    """Adds g ⊙ tanh(Wx) to a `DictionaryLearner`, which calls it as it starts, steps and adapts.

    Attributes
    ----------
    predictor_weights_ : array of shape (M, D), or (M, 0) without a predictor
    predictor_gains_ : array of shape (M,)
    """

    _feature_rows: ClassVar[tuple[str, ...]] = ("predictor_weights_", "predictor_gains_")

    if TYPE_CHECKING:  # the learner's
        title: ClassVar[str]
        sparsity: float
        positive_codes: bool
        predictor_weight: float
        encoder: str
        n_active: int
        components_: Array
        statistics_age_: int
        offset_: Any

        def _solve(self, X: Array, quickly: bool) -> Array: ...
        def _without_offset(self, X: Array) -> Array: ...

    @classmethod
    def formula_for(cls, knobs: Mapping[str, KnobValue], state: Mapping[str, Array]) -> str:
        """Add the terms of β and γ, and the constraints, where they are on."""
        formula = super().formula_for(knobs, state)  # type: ignore[misc]
        if knobs.get("predictor_weight"):
            formula = formula.replace("λ‖c‖₁", "λ‖c‖₁ + β‖c − g ⊙ tanh(Wx)‖²")
        if knobs.get("feature_l1"):
            terms, comma, remark = formula.partition(", ")
            formula = f"{terms} + γ‖B‖₁{comma}{remark}"
        if knobs.get("positive_codes"):
            formula += ",  c ≥ 0"
        if knobs.get("positive_features"):
            formula += ",  B ≥ 0"
        return formula

    @property
    def has_predictor(self) -> bool:
        """Whether there is a predictor, and so `feed_forward_codes`."""
        return hasattr(self, "predictor_weights_") and self.predictor_weights_.size > 0

    def exact_codes(self, X: ArrayLike) -> Array:
        """Return the codes, N×M, that minimize the objective, whatever `encoder` says."""
        return self._solve(self._valid_rows(X), quickly=False)

    def feed_forward_codes(self, X: ArrayLike) -> Array:
        """Return the predictor's codes, N×M, whatever `encoder` says."""
        return self._guess(self._valid_rows(X))

    def encode(self, X: Array) -> Array:
        """Return the codes that `encoder` asks for."""
        if self.encoder == "exact":
            return self._solve(X, quickly=False)
        if self.encoder == "feed-forward":
            return self._guess(X)
        rows = self._without_offset(X)
        if self.encoder == "omp":
            return greedy_codes(rows, self.components_, self.n_active, self.positive_codes)
        return threshold_codes(rows, self.components_, self.sparsity, self.positive_codes)

    def encode_quickly(self, X: Array) -> Array:
        """Like `encode`, but exact codes only come within about 10⁻⁵ of the best objective."""
        return self._solve(X, quickly=True) if self.encoder == "exact" else self.encode(X)

    def feed_forward(self) -> Network | None:
        """Return the predictor or, without one, the thresholded projections."""
        if self.offset_ is not None:
            return None
        if not self.has_predictor:
            return thresholded_projections(self.components_, self.sparsity, not self.positive_codes)
        gains, least = self.predictor_gains_, 0 if self.positive_codes else -np.inf
        return Network(self.predictor_weights_, lambda d: np.maximum(gains * np.tanh(d), least))

    def _l1_penalty(self, block: slice = EVERY_FEATURE) -> L1Penalty:
        if not self.has_predictor:
            return L1Penalty(self.sparsity, self.positive_codes)
        predictor = self._predictor(block)
        return L1Penalty(self.sparsity, self.positive_codes, predictor, self.predictor_weight)

    def _restart_predictor(self) -> None:
        self.predictor_weights_, self.predictor_gains_ = (
            np.zeros(shape, np.float32) for shape in self._predictor_shapes().values()
        )

    def _predictor_shapes(self) -> dict[str, tuple[int, ...]]:
        count, width = self.components_.shape
        return {
            "predictor_weights_": (count, width if self._wants_predictor() else 0),
            "predictor_gains_": (count,),
        }

    def _adapt_predictor(self, moved: Collection[str]) -> set[str]:
        """Add or drop the predictor. Return those `moved` knobs that call for more learning."""
        # Choosing the other encoder must not disturb the features that it is judged on.
        unsettling = set(moved) - {"encoder", "n_active", "max_steps"}
        if self.has_predictor != self._wants_predictor():
            self._restart_predictor()
            if self.has_predictor:
                unsettling.add("predictor_weight")
        return unsettling

    def _train_predictor(self, batch: Batch, codes: Array) -> None:
        """Fit the predictor, if there is one, to the codes of the first features."""
        if not self.has_predictor:
            return
        rate = max(_SLOWEST_RATE, statistics_weight(self.statistics_age_))
        turns = 1 + self.predictor_weights_.size // _ENTRIES_A_STEP
        rows = slice(self.statistics_age_ % turns, codes.shape[1], turns)
        weights, gains = self._predictor(rows)
        improve_predictor(batch, codes[:, rows], weights, gains, rate)
        if not np.isfinite(weights).all():
            raise DivergenceError(f"{self.title} diverged: its predictor overflowed.")

    def _wants_predictor(self) -> bool:
        return self.predictor_weight > 0 or self.encoder == "feed-forward"

    def _predictor(self, block: slice) -> Predictor:
        return Predictor(self.predictor_weights_[block], self.predictor_gains_[block])

    def _guess(self, X: Array) -> Array:
        if not self.has_predictor:
            raise InputError(
                "Feed-forward codes need a predictor: train with β (predictor_weight) above 0."
            )
        codes = self._predictor(EVERY_FEATURE).codes(self._without_offset(X))
        return np.maximum(codes, 0) if self.positive_codes else codes

    def _valid_rows(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "components_")
        return validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
