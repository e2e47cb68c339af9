"""What sparse coding, BIP and boosting share: codes under the L1 prior, and their predictor."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from bipviewer.core.arrays import Array
from bipviewer.core.errors import DivergenceError, InputError
from bipviewer.core.knobs import Knob
from bipviewer.core.lasso import EXACT_TOLERANCE, MEASURING_TOLERANCE, lasso_codes
from bipviewer.core.learners.common_knobs import SPARSITY
from bipviewer.core.learners.online import EVERY_FEATURE, OnlineLearner, statistics_weight
from bipviewer.core.learners.revival import Lesson
from bipviewer.core.predictor import improve_predictor, predict_codes
from bipviewer.core.training import Batch, TrainingData

_SLOWEST_PREDICTOR_RATE = 0.1
# Newcomers are judged by small differences of the objective, which rougher codes would drown.
_TRIAL_TOLERANCE = 0.05
# The rows of a larger predictor take turns to learn, which keeps a step short.
_PREDICTOR_ENTRIES_A_STEP = 300_000


@dataclass(kw_only=True, eq=False, repr=False)
class LassoLearner(OnlineLearner):
    """Describes x by the codes c that minimize ‖x − cB‖² + λ‖c‖₁ + β‖c − g ⊙ tanh(Wx)‖².

    Attributes
    ----------
    predictor_weights_ : array of shape (M, D), or (M, 0) without a predictor
    predictor_gains_ : array of shape (M,)
    """

    _feature_rows: ClassVar[tuple[str, ...]] = (
        *OnlineLearner._feature_rows,
        "predictor_weights_",
        "predictor_gains_",
    )

    sparsity: float = SPARSITY.field(2.0)
    predictor_weight: float = Knob(
        "Predictor",
        "Above 0, a one-layer network learns to guess the codes, and the codes are drawn towards "
        "its guess. Higher values make them easier to guess, and less sparse.",
        symbol="β",
        valid=(0, 100),
        slider=(0.01, 1),
        log=True,
        zero=True,
        flag="--beta",
    ).field(0.0)
    encoder: str = Knob(
        "Codes",
        "Solve for the best codes, or take the predictor's guess, which is far quicker and is "
        "not sparse. At β = 0 the predictor learns without acting on the features.",
        choices=("exact", "feed-forward"),
    ).field("exact")
    feature_l1: float = Knob(
        "Feature L1",
        "A plain price on the size of every feature entry. Unlike α, it ignores what the other "
        "features cover.",
        symbol="γ",
        units=2,
        slider=(0.01, 30),
        log=True,
        zero=True,
        advanced=True,
    ).field(0.0)
    positive_codes: bool = Knob(
        "Positive codes", "Features may only be added, never subtracted.", advanced=True
    ).field(False)

    @property
    def has_predictor(self) -> bool:
        """Whether there is a predictor, and so `feed_forward_codes`."""
        return hasattr(self, "predictor_weights_") and self.predictor_weights_.size > 0

    def exact_codes(self, X: ArrayLike) -> Array:
        """Return the codes, N×M, that minimize the objective, whatever `encoder` says."""
        return self._solve(self._valid_rows(X), EXACT_TOLERANCE)

    def feed_forward_codes(self, X: ArrayLike) -> Array:
        """Return the predictor's codes, N×M, whatever `encoder` says."""
        return self._guess(self._valid_rows(X))

    def encode(self, X: Array) -> Array:
        """Return the codes that `encoder` asks for."""
        return self._solve(X, EXACT_TOLERANCE) if self.encoder == "exact" else self._guess(X)

    def encode_quickly(self, X: Array) -> Array:
        """Like `encode`, but exact codes only come within about 10⁻⁵ of the best objective."""
        return self._solve(X, MEASURING_TOLERANCE) if self.encoder == "exact" else self._guess(X)

    def _start(self, data: TrainingData) -> None:
        super()._start(data)
        self._forget_predictor()

    def _state_shapes(self) -> dict[str, tuple[int, ...]]:
        count, width = self.components_.shape
        return super()._state_shapes() | {
            "predictor_weights_": (count, width * self._wants_predictor()),
            "predictor_gains_": (count,),
        }

    def _knobs_moved(self, names: Collection[str], data: TrainingData) -> None:
        # Choosing the other encoder must not disturb the features that it is judged on.
        unsettling = set(names) - {"encoder", "max_steps"}
        if self.has_predictor != self._wants_predictor():
            self._forget_predictor()
            if self.has_predictor:
                unsettling.add("predictor_weight")
        self._adapt(unsettling, data)

    def _adapt(self, names: set[str], data: TrainingData) -> None:
        """Adapt to those knobs, if any, whose move calls for more learning."""
        if names:
            super()._knobs_moved(names, data)

    def _wants_predictor(self) -> bool:
        return self.predictor_weight > 0 or self.encoder == "feed-forward"

    def _forget_predictor(self) -> None:
        count, width = self.components_.shape
        self.predictor_weights_ = np.zeros((count, width * self._wants_predictor()), np.float32)
        self.predictor_gains_ = np.zeros(count, np.float32)

    def _train_predictor(self, batch: Batch, codes: Array) -> None:
        """Fit the predictor, if there is one, to the codes of the first features."""
        if not self.has_predictor:
            return
        rate = max(_SLOWEST_PREDICTOR_RATE, statistics_weight(self.statistics_age_))
        turns = 1 + self.predictor_weights_.size // _PREDICTOR_ENTRIES_A_STEP
        rows = slice(self.statistics_age_ % turns, codes.shape[1], turns)
        weights, gains = self._predictor(rows)
        improve_predictor(batch, codes[:, rows], weights, gains, rate)
        if not np.isfinite(weights).all():
            raise DivergenceError(
                f"{self.title} diverged: its predictor overflowed. Scale the data to unit variance."
            )

    def _predictor(self, block: slice = EVERY_FEATURE) -> tuple[Array, Array]:
        return self.predictor_weights_[block], self.predictor_gains_[block]

    def _coupling(self) -> float:
        """Return how strongly the codes are drawn towards the predictor's."""
        return self.predictor_weight if self.has_predictor else 0.0

    def _guess(self, X: Array) -> Array:
        if not self.has_predictor:
            raise InputError(
                "Feed-forward codes need a predictor: train with β (predictor_weight) above 0."
            )
        codes = predict_codes(X, *self._predictor())
        return np.maximum(codes, 0) if self.positive_codes else codes

    def _solve(self, X: Array, tolerance: float) -> Array:
        return self._solve_block(X, X, EVERY_FEATURE, tolerance)

    def _solve_block(
        self,
        X: Array,
        residuals: Array,
        block: slice,
        tolerance: float,
        sparsity: float | None = None,
    ) -> Array:
        """Return the codes with which a block of features describes what is left of `X`.

        A `sparsity` takes the place of the knob's λ.
        """
        coupling = self._coupling()
        return lasso_codes(
            residuals,
            self.components_[block],
            self.sparsity if sparsity is None else sparsity,
            tolerance=tolerance,
            positive=self.positive_codes,
            guesses=predict_codes(X, *self._predictor(block)) if coupling else None,
            coupling=coupling,
        )

    def _lesson(
        self, draw: Callable[[], Batch], sparsity: float, overlap: float, prices: float | Array
    ) -> Lesson:
        return Lesson(
            draw=draw,
            code=lambda rows, features: lasso_codes(
                rows, features, sparsity, tolerance=_TRIAL_TOLERANCE, positive=self.positive_codes
            ),
            code_penalties=lambda codes: sparsity * np.abs(codes).sum(axis=1),
            update=self._update_newcomers,
            overlap=overlap,
            entry_penalty=prices,
        )

    def _code_penalty(self, codes: Array) -> float:
        return self.sparsity * float(np.abs(codes).sum(axis=1).mean(dtype=np.float64))

    def _valid_rows(self, X: ArrayLike) -> Array:
        check_is_fitted(self, "components_")
        return validate_data(self, X, dtype=np.float32, reset=False)
